//! The arguments for cargo, which `cargo omp` reads but leaves to cargo to check.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::target::AnyTarget;

#[derive(Default)]
pub struct Arguments {
    /// What the last `--arch` has listed.
    archs: BTreeSet<String>,
    /// Those before `--`, without `--arch`.
    pub options: Vec<OsString>,
    /// `--` and what follows it.
    pub trailing: Vec<OsString>,
}

impl Arguments {
    pub fn parse(arguments: &[OsString]) -> Result<Self> {
        let mut parsed = Self::default();
        let mut arguments = arguments.iter().cloned();
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            if text == "--" {
                parsed.trailing = [argument].into_iter().chain(arguments).collect();
                break;
            } else if text == "--arch" {
                let list = arguments.next().context("`--arch` needs a value, such as `sm_90`")?;
                parsed.set_archs(&list.to_string_lossy());
            } else if let Some(list) = text.strip_prefix("--arch=") {
                parsed.set_archs(list);
            } else {
                parsed.options.push(argument);
            }
        }
        Ok(parsed)
    }

    fn set_archs(&mut self, list: &str) {
        self.archs = list.split(',').map(str::to_owned).collect();
    }

    pub fn targets(&self) -> Result<Vec<AnyTarget>> {
        if self.archs.is_empty() {
            return AnyTarget::defaults();
        }
        self.archs.iter().map(|arch| AnyTarget::named(arch)).collect()
    }

    pub fn has(&self, flag: &str) -> bool {
        self.options.iter().any(|option| option == flag)
    }

    /// The values of an option, given as `--name value`, `--name=value` or `-nvalue`.
    pub fn values(&self, name: &str) -> Vec<&str> {
        let mut options = self.options.iter().filter_map(|option| option.to_str());
        let mut values = Vec::new();
        while let Some(option) = options.next() {
            values.extend(match option.strip_prefix(name) {
                Some("") => options.next(),
                Some(rest) if name.starts_with("--") => rest.strip_prefix('='),
                Some(rest) => Some(rest.strip_prefix('=').unwrap_or(rest)),
                None => None,
            });
        }
        values
    }

    /// Each use of an option, for another run of cargo.
    pub fn repeat<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.values(name).into_iter().flat_map(move |value| [name, value])
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Arguments {
        Arguments::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn arch_is_taken_out_before_the_separator_only() {
        let arguments = parse("--release --arch sm_90,sm_75,sm_90 -- --arch sm_80");
        assert_eq!(Vec::from_iter(arguments.archs), ["sm_75", "sm_90"]);
        assert_eq!(arguments.options, ["--release"]);
        assert_eq!(arguments.trailing, ["--", "--arch", "sm_80"]);
    }

    #[test]
    fn an_option_is_not_confused_with_a_longer_one() {
        let arguments = parse("--target-dir=a --target b --target=c");
        assert_eq!(arguments.values("--target"), ["b", "c"]);
    }

    #[test]
    fn a_short_option_needs_no_space() {
        assert_eq!(parse("-Za -Z b -Z=c").values("-Z"), ["a", "b", "c"]);
    }
}
