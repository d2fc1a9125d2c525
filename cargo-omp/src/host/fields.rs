//! Loads the neighbouring fields of several elements, with a vector for each field.
//!
//! Each element comes in one load, and the shuffles stay within 16 bytes. AVX2 is slow at any that cross them.

use crate::llvm::{Builder, Module, Type, Value};

/// The most that is loaded of one element at once.
pub const BYTES: i64 = 16;

/// `count` is a power of two, and so is the number of `elements`, which is no smaller.
pub fn load<'m>(builder: &Builder<'m>, field: Type, count: usize, elements: &[Value<'m>]) -> Vec<Value<'m>> {
    let of_element = |&address| {
        let fields = builder.load(field.times(count as u32), address);
        fields.set_alignment(1);
        fields
    };
    let row = |row| concatenate(builder, elements[row..].iter().step_by(count).map(of_element).collect());
    transpose(builder, (0..count).map(row).collect())
}

/// Does so where LLVM's vectoriser has loaded a run of such elements whole, to pick out their fields.
pub fn replace_wide_loads(module: &Module) {
    let loads: Vec<_> = module.instructions().into_iter().filter(|it| it.is_plain_load()).collect();
    for whole in loads {
        replace(whole);
    }
}

fn replace(whole: Value) -> Option<()> {
    let field = whole.ty().lane_type()?;
    let count = field.bits().filter(|&bits| bits >= 32).map(|bits| 8 * BYTES as u32 / bits)?;
    let lanes = Some(whole.ty().lanes() / count).filter(|&lanes| lanes > count && lanes.is_power_of_two())?;
    let field_of = |user: Value| {
        let picks = user.picked_lanes().filter(|_| user.operand(0) == whole)?;
        let first = *picks.first().filter(|&&first| first < count)?;
        picks.into_iter().eq((0..lanes).map(|lane| first + lane * count)).then_some(first as usize)
    };
    let users = whole.users();
    let picked: Vec<_> = users.iter().map(|&user| field_of(user)).collect::<Option<_>>()?;
    (picked.len() > 1 && lanes * count == whole.ty().lanes()).then_some(())?;

    let builder = Builder::before(whole);
    let elements: Vec<_> =
        (0..lanes).map(|at| builder.offset(whole.operand(0), u64::from(at) * BYTES as u64)).collect();
    let fields = load(&builder, field, count as usize, &elements);
    // The back end drops what is left without a use.
    users.into_iter().zip(picked).for_each(|(user, field)| user.replace_uses_with(fields[field]));
    Some(())
}

fn concatenate<'m>(builder: &Builder<'m>, mut pieces: Vec<Value<'m>>) -> Value<'m> {
    while pieces.len() > 1 {
        pieces = pieces.as_chunks().0.iter().map(|&pair| builder.shuffle(pair, 0..2 * pair[0].ty().lanes())).collect();
    }
    pieces[0]
}

/// Transposes each of the squares that stand side by side in `rows`.
fn transpose<'m>(builder: &Builder<'m>, mut rows: Vec<Value<'m>>) -> Vec<Value<'m>> {
    let (side, lanes) = (rows.len() as u32, rows[0].ty().lanes());
    for _ in 0..side.ilog2() {
        let (upper, lower) = rows.split_at(rows.len() / 2);
        let source = |half: u32, lane: u32| lane % 2 * lanes + lane / side * side + (half * side + lane % side) / 2;
        let interleave =
            |(&a, &b)| [0, 1].map(|half| builder.shuffle([a, b], (0..lanes).map(|lane| source(half, lane))));
        rows = upper.iter().zip(lower).flat_map(interleave).collect();
    }
    rows
}
