//! What a GPU's threads print.
//!
//! A launch of a kernel that can print has a buffer, which starts with the count of the bytes that threads have
//! asked for. A thread formats its text with `core::fmt`, and appends it in *records*: a header that names the
//! thread and the stream, and then the bytes, padded to a word. After the kernel, the host joins each thread's
//! records into lines. The count only grows, so once a record does not fit, no later one does.

use std::collections::BTreeMap;

const WORD: usize = size_of::<u64>();
/// Above a header's length come the stream, and then the thread's number.
const STREAM_BIT: u32 = 8;

/// The part of the launch state that tells where the buffer is.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Output {
    pub address: usize,
    /// The bytes that it has for records: a number of words.
    pub room: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Out,
    Error,
}

/// Gives `emit` each line of `records` as it ends, and then the unfinished ones unless the records were cut short.
pub(crate) fn for_each_line(mut records: &[u8], is_cut: bool, mut emit: impl FnMut(Stream, &str)) {
    let mut emit = |source: u64, line: &[u8]| {
        emit(if source & 1 == 0 { Stream::Out } else { Stream::Error }, &String::from_utf8_lossy(line));
    };
    let mut unfinished = BTreeMap::<u64, Vec<u8>>::new();
    while let Some((&header, rest)) = records.split_first_chunk()
        && let (source, len @ 1..) = (u64::from_le_bytes(header) >> STREAM_BIT, usize::from(header[0]))
        && let Some((text, rest)) = rest.split_at_checked(len.next_multiple_of(WORD))
    {
        let mut line = unfinished.remove(&source).unwrap_or_default();
        let before = line.len();
        line.extend(&text[..len]);
        if let Some(end) = text[..len].iter().rposition(|&byte| byte == b'\n') {
            emit(source, line.drain(..=before + end).as_slice());
        }
        unfinished.extend((!line.is_empty()).then_some((source, line)));
        records = rest;
    }
    unfinished.into_iter().filter(|_| !is_cut).for_each(|(source, line)| emit(source, &line));
}

#[cfg(omp_gpu)]
mod builtins {
    use std::fmt::{self, Arguments, Write};
    use std::ptr;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use omp_abi::{builtin, hooks};

    use super::{Output, STREAM_BIT, Stream, WORD};
    use crate::exec::gpu::{global, launch_state, position};

    const WORDS: usize = 16;

    /// Text on its way into a record.
    struct Record {
        stream: Stream,
        len: usize,
        words: [u64; WORDS],
    }

    impl Write for Record {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for byte in text.bytes() {
                if self.len == WORDS * WORD {
                    self.append();
                }
                self.words[self.len / WORD % WORDS] |= u64::from(byte) << (self.len % WORD * 8);
                self.len += 1;
            }
            Ok(())
        }
    }

    impl Record {
        #[unsafe(export_name = omp_abi::out_of_line!(append_output))]
        fn append(&mut self) {
            let (Output { address, room }, here) = (launch_state().setup.output, position());
            let thread = here.team_rank().wrapping_mul(here.grid.team_size().into()).wrapping_add(here.rank().into());
            let header = (thread << 1 | self.stream as u64) << STREAM_BIT | self.len as u64;
            let (buffer, words) = (global(ptr::with_exposed_provenance_mut::<u64>(address)), self.len.div_ceil(WORD));
            // SAFETY: the hook has told the host to provide the buffer. The addition gives this thread the bytes from
            // `start` on, and it writes only those below `room`.
            unsafe {
                hooks::mark_printing();
                let start = AtomicUsize::from_ptr(buffer.cast()).fetch_add((1 + words) * WORD, Ordering::Relaxed);
                let record = buffer.wrapping_add(1 + start / WORD);
                if start + (1 + words) * WORD <= room {
                    record.write(header);
                    (0..words).for_each(|index| record.add(1 + index).write(self.words[index]));
                } else if start < room {
                    record.write(0);
                }
            }
            (self.len, self.words) = (0, [0; WORDS]);
        }
    }

    #[inline(always)]
    fn print_to(stream: Stream, text: Arguments) {
        let mut record = Record { stream, len: 0, words: [0; WORDS] };
        assert!(fmt::write(&mut record, text).is_ok(), "a formatting trait implementation returned an error");
        if record.len > 0 {
            record.append();
        }
    }

    #[unsafe(export_name = builtin!(print))]
    fn print(text: Arguments) {
        print_to(Stream::Out, text);
    }

    #[unsafe(export_name = builtin!(print_error))]
    fn print_error(text: Arguments) {
        print_to(Stream::Error, text);
    }
}
