//! The command line that rustc gives a linker.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(Debug, PartialEq)]
pub struct Arguments {
    /// The objects and rlibs.
    pub inputs: Vec<PathBuf>,
    pub output: PathBuf,
    /// False if the program has `opt-level = 0`.
    pub optimises: bool,
}

impl Arguments {
    pub fn parse(arguments: &[OsString]) -> Result<Self> {
        let mut expanded = Vec::new();
        for argument in arguments {
            match argument.to_str().and_then(|argument| argument.strip_prefix('@')) {
                Some(file) => {
                    let text = fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
                    expanded.extend(text.lines().map(|line| PathBuf::from(unescape(line))));
                }
                None => expanded.push(argument.into()),
            }
        }

        let output = expanded.iter().skip_while(|argument| argument.as_os_str() != "-o").nth(1);
        let output = output.context("the linker was given no output; run it through `cargo omp build`")?.clone();
        let optimises = !expanded.iter().any(|argument| argument.to_string_lossy().starts_with("-Wl,-plugin-opt=O0"));
        expanded.retain(|path| {
            path.extension().is_some_and(|extension| extension == "o" || extension == "rlib") && path.is_file()
        });
        Ok(Self { inputs: expanded, output, optimises })
    }

    pub fn has_library(&self, name: &str) -> bool {
        let start = format!("lib{name}-");
        self.inputs.iter().filter_map(|path| path.file_name()?.to_str()).any(|file| file.starts_with(&start))
    }
}

/// rustc moves a long command line to a file, an argument per line, with `\` before spaces.
fn unescape(line: &str) -> String {
    let mut characters = line.chars();
    let next = || characters.next().and_then(|c| if c == '\\' { characters.next() } else { Some(c) });
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn response_files_are_unescaped() {
        assert_eq!(super::unescape(r"/a\ b/c\\d.o"), r"/a b/c\d.o");
    }
}
