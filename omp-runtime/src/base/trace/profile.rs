//! `LIBOMPTARGET_PROFILE`: a timeline in Chrome's trace format, written as the program runs.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Topic, print};
use crate::base::error::{Error, ErrorKind, Result};

struct Profile {
    path: PathBuf,
    file: BufWriter<File>,
    start: Instant,
}

static PROFILE: Mutex<Option<Profile>> = Mutex::new(None);

pub(super) fn start(path: &Path) -> Result<()> {
    let process = process::id();
    let path = path.to_str().map_or(path.into(), |text| PathBuf::from(text.replace("%p", &process.to_string())));
    let begin = || {
        let mut file = BufWriter::new(File::create(&path)?);
        let program = quoted(&std::env::args_os().next().unwrap_or_default().display());
        write!(file, r#"[{{"ph":"M","name":"process_name","pid":{process},"args":{{"name":{program}}}}}"#)?;
        file.flush().map(|()| file)
    };
    let file = begin().map_err(|error| Error::new(ErrorKind::Environment, cannot_write(&path, &error)))?;
    *PROFILE.lock() = Some(Profile { path, file, start: Instant::now() });
    Ok(())
}

pub(super) fn record(category: &str, name: &dyn Display, details: &dyn Display, start: Instant, time: Duration) {
    if !Topic::Profile.is_on() {
        return;
    }
    let (name, details, process) = (quoted(name), quoted(details), process::id());
    // SAFETY: it takes nothing, and cannot fail.
    let thread = unsafe { libc::gettid() };
    write_or_give_up(|profile| {
        let [start, time] = [start - profile.start, time].map(|time| time.as_secs_f64() * 1e6);
        write!(
            profile.file,
            ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"name\":{name},\"ts\":{start:.3},\"dur\":{time:.3},"
        )?;
        write!(profile.file, r#""pid":{process},"tid":{thread},"args":{{"detail":{details}}}}}"#)
    });
}

pub(super) fn finish() {
    write_or_give_up(|profile| profile.file.write_all(b"]\n").and_then(|()| profile.file.flush()));
    *PROFILE.lock() = None;
}

/// A full disk ends the timeline, and not the program.
fn write_or_give_up(write: impl FnOnce(&mut Profile) -> io::Result<()>) {
    let mut open = PROFILE.lock();
    if let Some(profile) = &mut *open
        && let Err(error) = write(profile)
    {
        print(&format!("omp: {}\n", cannot_write(&profile.path, &error)));
        *open = None;
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("LIBOMPTARGET_PROFILE names {}, which cannot be written: {error}", path.display())
}

/// A string of JSON.
fn quoted(text: &dyn Display) -> String {
    let mut json = String::from('"');
    for letter in text.to_string().chars() {
        match letter {
            '"' | '\\' | ..' ' => _ = write!(json, "\\u{:04x}", u32::from(letter)),
            _ => json.push(letter),
        }
    }
    json + "\""
}
