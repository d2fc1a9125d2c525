//! What a region may do, given what serial Rust does.

use omp::ErrorKind;

use crate::Program;
use crate::input::Input;
use crate::record::{Hazard, Race};
use crate::run::{self, Failure, Panic, Results, WRITTEN};

pub enum Verdict {
    Sound(Agreement),
    Faulty(Fault, String),
}

#[derive(Debug)]
pub enum Agreement {
    SameResult,
    SamePanic,
    RaceRefused,
    /// `ErrorKind::Race`, where the record ends early with a panic.
    RefusedBeforePanic,
    /// The compiler has refused the region for a race, which this input does not show.
    NoRaceWithThisInput,
    /// The same, but few tasks have run.
    NotTried,
    /// Two iterations meet, and one thread of a block has run both.
    OneThreadHadBoth,
}

#[derive(Debug)]
pub enum Fault {
    WriteOutOfBounds,
    RaceAccepted,
    RefusedWithoutRace,
    WrongResult,
    /// A function ran more or less often than in serial Rust, or on the host in place of the device.
    WrongCalls,
    MissedPanic,
    FalsePanic,
    WrongPanicMessage,
    WrongPanicLine,
    RaceErrorNamesNoAccess,
    OtherError,
}

pub fn judge(program: &Program, input: &Input) -> Verdict {
    use Verdict::{Faulty, Sound};
    let serial = run::serial(program, input, &[]);
    let region = match program.region {
        Ok(region) => run::region(region, input),
        Err(_) if serial.record.race.is_some() => return Sound(Agreement::RaceRefused),
        Err(buffer) if serial.end.is_ok() && serial.record.has_many_writers(buffer) => {
            return Sound(Agreement::NoRaceWithThisInput);
        }
        Err(_) => return Sound(Agreement::NotTried),
    };
    if !region.guards_are_intact {
        return Faulty(Fault::WriteOutOfBounds, "a guard cell has changed".into());
    }
    match (region.end, serial.end, serial.record.race) {
        (Ok(_), Err(panic), _) => Faulty(Fault::MissedPanic, format!("serial Rust panics {}", describe(&panic))),
        (Ok(_), _, Some(Race { hazard: Hazard::BySchedule, .. })) => Sound(Agreement::OneThreadHadBoth),
        (Ok(_), _, Some(Race { buffer, element, lines: [first, second], hazard: Hazard::Certain })) => {
            Faulty(Fault::RaceAccepted, format!("lines {first} and {second} race on {buffer}[{element}]"))
        }
        (Ok(got), Ok(expected), _) => compare(&got, &expected),
        (Err(failure), serial, race) => match (failure.kind, serial, race) {
            (ErrorKind::Race, Err(_), None) => Sound(Agreement::RefusedBeforePanic),
            (ErrorKind::Race, Ok(_), None) => Faulty(Fault::RefusedWithoutRace, failure.message),
            (ErrorKind::Race, _, Some(race)) if names_an_access(&failure, &race) => Sound(Agreement::RaceRefused),
            (ErrorKind::Race, ..) => Faulty(Fault::RaceErrorNamesNoAccess, failure.message),
            (ErrorKind::Panic, Ok(_), _) => Faulty(Fault::FalsePanic, failure.message),
            (ErrorKind::Panic, Err(first), _) => compare_panics(&failure, &first, serial_panics(program, input)),
            (kind, ..) => Faulty(Fault::OtherError, format!("{kind:?}: {}", failure.message)),
        },
    }
}

fn compare(got: &Results, expected: &Results) -> Verdict {
    if got == expected {
        return Verdict::Sound(Agreement::SameResult);
    }
    let differ = |fault, what: &str, got: u64, expected: u64| {
        Verdict::Faulty(fault, format!("{what} is {got}, and {expected} in serial Rust"))
    };
    if got.calls != expected.calls {
        return differ(Fault::WrongCalls, "the device's count of calls", got.calls.into(), expected.calls.into());
    }
    for (name, (got, expected)) in WRITTEN.iter().zip(got.buffers.iter().zip(&expected.buffers)) {
        if let Some(at) = got.iter().zip(expected).position(|(got, expected)| got != expected) {
            return differ(Fault::WrongResult, &format!("word {at} of {name}"), got[at], expected[at]);
        }
    }
    differ(Fault::WrongResult, "the returned value", got.returned, expected.returned)
}

/// Any task's panic may be the region's first. So each one that panics is left out of the next serial run.
fn serial_panics(program: &Program, input: &Input) -> impl Iterator<Item = Panic> {
    let mut skipped = Some(Vec::new());
    std::iter::from_fn(move || {
        let mut tasks = skipped.take()?;
        let serial = run::serial(program, input, &tasks);
        skipped = serial.record.running_task().map(|task| {
            // The later ones lie inside this task, and their numbers pass to others.
            tasks.retain(|&other| other < task);
            tasks.push(task);
            tasks
        });
        serial.end.err()
    })
}

fn compare_panics(failure: &Failure, first: &Panic, possible: impl Iterator<Item = Panic>) -> Verdict {
    let mut fault = Fault::WrongPanicMessage;
    for panic in possible.filter(|panic| failure.message.contains(&panic.message)) {
        let is_it = |seen: &Panic| seen.line == panic.line && seen.file.contains(REGION_FILE);
        if failure.panics.iter().any(is_it) || names_line(&failure.message, panic.line) {
            return Verdict::Sound(Agreement::SamePanic);
        }
        fault = Fault::WrongPanicLine;
    }
    let place = failure.panics.first().map(|seen| format!(" (at {}:{})", seen.file, seen.line)).unwrap_or_default();
    Verdict::Faulty(fault, format!("{}{place}; serial Rust panics {}", failure.message, describe(first)))
}

/// By its text or by its line. The launch may have found another race than the record's first.
fn names_an_access(failure: &Failure, race: &Race) -> bool {
    WRITTEN.iter().chain(&["tile"]).any(|name| failure.message.contains(&format!("{name}[")))
        || race.lines.iter().any(|&line| names_line(&failure.message, line))
        || lines_named(&failure.message).count() > 1
}

/// How the name of a region's file ends.
const REGION_FILE: &str = "region.rs";

fn lines_named(message: &str) -> impl Iterator<Item = u32> {
    let number = |rest: &str| rest.strip_prefix(':')?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    message.split(REGION_FILE).skip(1).filter_map(number)
}

fn names_line(message: &str, line: u32) -> bool {
    lines_named(message).any(|named| named == line)
}

fn describe(panic: &Panic) -> String {
    format!("on line {}: {}", panic.line, panic.message)
}
