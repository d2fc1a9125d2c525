//! The parameter lists of a PTX module's entries.

use std::fmt;

/// What a value is made of, as far as both PTX and Rust tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// Also a pointer.
    Integer,
    Float,
    /// An untyped parameter, or a Rust type that is not primitive.
    Bits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Parameter {
    pub class: Class,
    pub bytes: usize,
}

impl Parameter {
    pub fn takes(self, argument: Self) -> bool {
        let is_untyped = self.class == Class::Bits || argument.class == Class::Bits;
        self.bytes == argument.bytes && (is_untyped || self.class == argument.class)
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class {
            Class::Integer if self.bytes == 8 => f.write_str("a 64-bit integer or pointer"),
            Class::Integer => write!(f, "an integer of {} bits", 8 * self.bytes),
            Class::Float => write!(f, "a float of {} bits", 8 * self.bytes),
            Class::Bits => write!(f, "a value of {} bytes", self.bytes),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Signature {
    pub name: String,
    /// Or the declaration that could not be read.
    pub parameters: Result<Vec<Parameter>, String>,
}

/// Words, directives with their dot, and punctuation; without comments and strings.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "_$%".contains(letter);
    std::iter::from_fn(move || {
        loop {
            text = text.trim_start();
            let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")];
            let Some((rest, end)) = skipped.iter().find_map(|(start, end)| Some((text.strip_prefix(start)?, end)))
            else {
                break;
            };
            text = rest.split_once(end).map_or("", |(_, after)| after);
        }
        let first = text.chars().next()?;
        let mut len = first.len_utf8();
        if first == '.' || is_in_word(first) {
            len += text[len..].find(|letter| !is_in_word(letter)).unwrap_or(text.len() - len);
        }
        let token;
        (token, text) = text.split_at(len);
        Some(token)
    })
}

pub(super) fn signatures(ptx: &str) -> Vec<Signature> {
    let (mut tokens, mut found) = (tokens(ptx).peekable(), Vec::new());
    while tokens.any(|token| token == ".entry") {
        let name = tokens.next().unwrap_or_default().to_owned();
        let mut list = Vec::new();
        if tokens.next_if_eq(&"(").is_some() {
            list.extend(tokens.by_ref().take_while(|&token| token != ")"));
        }
        let declarations = list.split(|&token| token == ",").filter(|declaration| !declaration.is_empty());
        let parameters = declarations.map(|words| parameter(words).ok_or_else(|| words.join(" "))).collect();
        found.push(Signature { name, parameters });
    }
    found
}

/// Reads `.param .u64 .ptr .align 8 name` or `.param .align 8 .b8 name[24]`.
fn parameter(words: &[&str]) -> Option<Parameter> {
    let types = [(".u", Class::Integer), (".s", Class::Integer), (".f", Class::Float), (".b", Class::Bits)];
    let of_type = |word: &&str| {
        let (bits, class) = types.iter().find_map(|&(prefix, class)| Some((word.strip_prefix(prefix)?, class)))?;
        Some(Parameter { class, bytes: bits.parse::<usize>().ok()? / 8 })
    };
    let element = words.iter().find_map(of_type)?;
    match words {
        [.., "[", len, "]"] => {
            Some(Parameter { class: Class::Bits, bytes: element.bytes.checked_mul(len.parse().ok()?)? })
        }
        _ => Some(element),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"
        // .entry commented(.param .u8 a)
        .file 1 "dir//.entry quoted /* é"
        .func (.param .b32 result) helper(.param .b64 x) { ret; }
        .visible .entry typed(
            .param .f32 a, /* ) */
            .param .u64 .ptr .global .align 16 b,
            .param.s16 c,
            .param .align 8 .b8 d[24],
            .param .b32 e
        ) .maxntid 64, 1, 1 { ret; }
        .entry _Z4none$v() { ret; }
        .entry bare { ret; }
        .entry textured(.param .texref t) { ret; }
    "#;

    #[test]
    fn it_reads_each_form_of_parameter() {
        use Class::*;
        let typed = [(Float, 4), (Integer, 8), (Integer, 2), (Bits, 24), (Bits, 4)];
        let expected = [
            ("typed", Ok(typed.map(|(class, bytes)| Parameter { class, bytes }).to_vec())),
            ("_Z4none$v", Ok(Vec::new())),
            ("bare", Ok(Vec::new())),
            ("textured", Err(".param .texref t".to_owned())),
        ];
        assert_eq!(signatures(MODULE), expected.map(|(name, parameters)| Signature { name: name.into(), parameters }));
    }

    #[test]
    fn a_module_that_is_cut_short_has_no_more_entries() {
        let counts: Vec<_> = MODULE.char_indices().map(|(end, _)| signatures(&MODULE[..end]).len()).collect();
        assert!(counts.is_sorted() && counts.last() == Some(&4));
    }
}
