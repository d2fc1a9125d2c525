//! The search for two iterations that meet, after a proof has failed.
//!
//! If it finds them, the launch is refused before anything is written. If not, it is checked as it runs.

/// How many boxes of unknowns one search may look into.
const PATIENCE: usize = 2000;

/// An index: its offset, and its stride along each variable.
type Index = (i64, Vec<i64>);

/// The least and the greatest value of an unknown.
type Bounds = (i128, i128);

/// `Σ factor * unknown = sum`.
struct Equation {
    terms: Vec<(usize, i128)>,
    sum: i128,
}

/// Whether two points of the box of `counts`, which differ in a `parallel` variable, give equal indices at each level.
pub(super) fn exists(counts: &[i64], levels: &[[Index; 2]], parallel: u64) -> bool {
    // The unknowns are the first point, the second, and their difference along one variable.
    let len = counts.len();
    let equal = |[(ours, a), (theirs, b)]: &[Index; 2]| {
        let factors = a.iter().map(|&stride| i128::from(stride)).chain(b.iter().map(|&stride| -i128::from(stride)));
        Equation { terms: factors.enumerate().filter(|it| it.1 != 0).collect(), sum: i128::from(theirs - ours) }
    };
    let differs_along = |variable: usize, sign: i128| {
        let apart = Equation { terms: vec![(variable, sign), (len + variable, -sign), (2 * len, -1)], sum: 0 };
        let equations: Vec<_> = levels.iter().map(equal).chain([apart]).collect();
        let points = counts.iter().chain(counts).map(|&count| (0, i128::from(count) - 1));
        has_solution(&equations, points.chain([(1, i128::from(counts[variable]) - 1)]).collect())
    };
    (0..len).filter(|variable| parallel >> variable & 1 == 1).any(|it| differs_along(it, 1) || differs_along(it, -1))
}

fn has_solution(equations: &[Equation], unknowns: Vec<Bounds>) -> bool {
    let mut boxes = vec![unknowns];
    for _ in 0..PATIENCE {
        let Some(mut unknowns) = boxes.pop() else { return false };
        if !(0..4).all(|_| equations.iter().all(|equation| equation.narrow(&mut unknowns))) {
            continue;
        }
        let open = equations.iter().flat_map(|it| &it.terms).filter(|&&(at, _)| unknowns[at].0 < unknowns[at].1);
        let Some(&(at, _)) = open.max_by_key(|(_, factor)| factor.abs()) else {
            if equations.iter().all(|equation| equation.narrow(&mut unknowns)) {
                return true;
            }
            continue;
        };
        let ((least, greatest), mut upper) = (unknowns[at], unknowns.clone());
        (unknowns[at].1, upper[at].0) = (least.midpoint(greatest), least.midpoint(greatest) + 1);
        boxes.extend([upper, unknowns]);
    }
    false
}

impl Equation {
    /// Narrows each unknown by the reach of the others. False if there is no solution.
    fn narrow(&self, unknowns: &mut [Bounds]) -> bool {
        let reach = |factor: i128, (least, greatest): Bounds| {
            if factor < 0 { (factor * greatest, factor * least) } else { (factor * least, factor * greatest) }
        };
        let all = self.terms.iter().map(|&(at, factor)| reach(factor, unknowns[at]));
        let (least, greatest) = all.fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
        for &(at, factor) in &self.terms {
            let own = reach(factor, unknowns[at]);
            let left = (self.sum - (greatest - own.1), self.sum - (least - own.0));
            let (low, high) = reach(factor.signum(), left);
            let (low, high) = (-(-low).div_euclid(factor.abs()), high.div_euclid(factor.abs()));
            unknowns[at] = (unknowns[at].0.max(low), unknowns[at].1.min(high));
        }
        (least..=greatest).contains(&self.sum) && unknowns.iter().all(|(least, greatest)| least <= greatest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_agrees_with_enumeration() {
        let (mut random, mut found) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..1000 {
            let counts = [random.i64(0..5), random.i64(1..5)];
            let mut index = || (random.i64(0..6), vec![random.i64(-3..8), random.i64(-1..4)]);
            let levels = [[index(), index()]];
            let points = || (0..counts[0]).flat_map(|i| (0..counts[1]).map(move |j| [i, j]));
            let at =
                |side: usize, [i, j]: [i64; 2]| levels[0][side].0 + levels[0][side].1[0] * i + levels[0][side].1[1] * j;
            let meet = points().any(|a| points().any(|b| a[0] != b[0] && at(0, a) == at(1, b)));
            assert_eq!(exists(&counts, &levels, 1), meet, "{counts:?} {levels:?}");
            found += u32::from(meet);
        }
        assert!((100..900).contains(&found), "{found}");
    }

    #[test]
    fn long_rows_that_overlap_by_one_are_found() {
        let cell = || (0, vec![999_999, 1]);
        assert!(exists(&[1_000_000, 1_000_000], &[[cell(), cell()]], 0b11));
    }
}
