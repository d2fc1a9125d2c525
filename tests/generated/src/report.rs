//! Counts what became of the programs, and shows the faulty ones.

use std::collections::BTreeMap;

use crate::batch::Trial;
use crate::compiler::Build;

/// Below this share of programs whose results were compared, the run has shown too little.
const LEAST_COMPARED_PERCENT: usize = 25;
/// A smaller run may fall below it by chance.
const LEAST_JUDGED_RUN: usize = 20;

#[derive(Default)]
struct Tally {
    programs: usize,
    not_compiled: usize,
    /// Refused with `ErrorKind::Race` for every input.
    never_launched: usize,
    /// Ran to its end, with the serial result, for some input.
    compared: usize,
    faulty: usize,
}

impl Tally {
    fn add(&mut self, trial: &Trial) {
        let is_refusal = |word: &String| word.contains("Refused");
        self.programs += 1;
        self.not_compiled += usize::from(trial.refusal.is_some());
        self.never_launched +=
            usize::from(trial.refusal.is_none() && trial.faults.is_empty() && trial.agreements.iter().all(is_refusal));
        self.compared += usize::from(trial.agreements.iter().any(|word| word == "SameResult"));
        self.faulty += usize::from(!trial.faults.is_empty());
    }
}

#[derive(Default)]
pub struct Report {
    builds: BTreeMap<Build, Tally>,
    ways: BTreeMap<&'static str, Tally>,
    runs: BTreeMap<String, usize>,
    /// For each error's first line, how many programs it has refused, and the seed of one.
    refusals: BTreeMap<String, (usize, u64)>,
    faulty: Vec<(Build, Trial)>,
}

impl Report {
    pub fn add(&mut self, build: Build, trial: Trial) {
        self.builds.entry(build).or_default().add(&trial);
        trial.program.ways.iter().for_each(|way| self.ways.entry(way).or_default().add(&trial));
        trial.agreements.iter().for_each(|word| *self.runs.entry(word.clone()).or_default() += 1);
        if let Some(error) = &trial.refusal {
            // Without the code that it quotes, an error reads alike for many programs.
            let words: Vec<_> = error.lines().next().unwrap_or_default().split('`').step_by(2).collect();
            self.refusals.entry(words.join("_")).or_insert((0, trial.program.seed)).0 += 1;
        }
        if !trial.faults.is_empty() {
            self.faulty.push((build, trial));
        }
    }

    pub fn print_details(&self) {
        print_table("way", &self.ways);
        println!("\n{:>8}  {:>8}  compile error", "programs", "one seed");
        for (error, (count, seed)) in &self.refusals {
            println!("{count:>8}  {seed:>8}  {error}");
        }
        println!();
    }

    /// Prints the `shown` shortest programs of each kind of fault, and the totals. Says whether the test has passed.
    pub fn conclude(mut self, shown: usize) -> bool {
        self.faulty.sort_by_key(|(_, trial)| (trial.program.region.len(), trial.program.seed));
        let mut kinds = BTreeMap::<&str, Vec<u64>>::new();
        for (build, Trial { program, faults, .. }) in &self.faulty {
            for fault in faults {
                let seeds = kinds.entry(&fault.kind).or_default();
                if seeds.last() == Some(&program.seed) {
                    continue;
                }
                seeds.push(program.seed);
                if seeds.len() <= shown {
                    println!("--- {} in seed {}, {}", fault.kind, program.seed, fault.details);
                    println!("{}", numbered(&program.region));
                    println!("To repeat it: cargo run -p generated -- --first {} --{build} 1\n", program.seed);
                }
            }
        }

        print_table("build", &self.builds);
        let runs: Vec<_> = self.runs.iter().map(|(word, count)| format!("{count} {word}")).collect();
        println!("Sound runs: {}", runs.join(", "));
        for (kind, seeds) in &kinds {
            println!(
                "FAILED: {kind} in {} programs; the shortest have seeds {:?}",
                seeds.len(),
                &seeds[..seeds.len().min(8)]
            );
        }
        let shows_too_little = |tally: &Tally| {
            tally.programs >= LEAST_JUDGED_RUN && 100 * tally.compared < LEAST_COMPARED_PERCENT * tally.programs
        };
        let thin: Vec<_> = self.builds.iter().filter(|(_, tally)| shows_too_little(tally)).collect();
        for (build, _) in &thin {
            println!("FAILED: fewer than {LEAST_COMPARED_PERCENT}% of the {build} programs gave a result to compare");
        }
        kinds.is_empty() && thin.is_empty()
    }
}

fn print_table(title: &str, rows: &BTreeMap<impl ToString, Tally>) {
    println!("{title:<30} programs  refused by rustc  refused at each launch  compared  faulty");
    for (name, Tally { programs, not_compiled, never_launched, compared, faulty }) in rows {
        println!(
            "{:<30} {programs:>8}  {not_compiled:>16}  {never_launched:>22}  {compared:>8}  {faulty:>6}",
            name.to_string()
        );
    }
}

pub fn print_trial(Trial { program, refusal, agreements, faults }: &Trial) {
    println!("--- Seed {}, with {:?}", program.seed, program.ways);
    println!("{}\n{}", numbered(&program.region), numbered(&program.serial));
    println!("{}", refusal.clone().unwrap_or_else(|| agreements.join(" ")));
    faults.iter().for_each(|fault| println!("{} {}", fault.kind, fault.details));
}

fn numbered(text: &str) -> String {
    text.lines().zip(1..).map(|(line, number)| format!("{number:>3} | {line}\n")).collect()
}
