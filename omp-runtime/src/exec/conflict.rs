//! The report of a claim that has failed, in the three words that a GPU thread can leave.

/// Two accesses that have met.
#[derive(Clone, Copy)]
pub(crate) struct Conflict {
    /// Which of the variable's accesses they are: the earlier, and the one that was stopped.
    pub accesses: [u16; 2],
    /// How many indices `element` has room for, or 0 if they did not fit.
    levels: u8,
    element: u64,
}

impl Conflict {
    #[inline(always)]
    pub fn at<const LEVELS: usize>(indices: [usize; LEVELS], access: u16) -> Self {
        let bits = u64::BITS / LEVELS as u32;
        let (mut element, mut all, mut level) = (0, 0, 0);
        while level < LEVELS {
            element |= (indices[level] as u64).wrapping_shl(bits.wrapping_mul(level as u32));
            (all, level) = (all | indices[level] as u64, level.wrapping_add(1));
        }
        let fits = all <= u64::MAX >> (u64::BITS - bits);
        Self { accesses: [access; 2], levels: if fits { LEVELS as u8 } else { 0 }, element }
    }

    /// `text_len` is that of the text for [`describe`](Self::describe).
    #[inline(always)]
    pub fn to_words(self, text_len: usize) -> [u64; 2] {
        let [earlier, stopped] = [u64::from(self.accesses[0]), u64::from(self.accesses[1])];
        [(text_len as u64) << 40 | u64::from(self.levels) << 32 | earlier << 16 | stopped, self.element]
    }

    pub fn from_words([rest, element]: [u64; 2]) -> (Self, u64) {
        (Self { accesses: [(rest >> 16) as u16, rest as u16], levels: (rest >> 32) as u8, element }, rest >> 40)
    }

    /// `text` has a line with the variable's name, and then one for each access.
    pub fn describe(self, text: &str) -> String {
        let name = text.lines().next().unwrap_or_default();
        let [earlier, stopped] =
            self.accesses.map(|it| text.lines().nth(1 + usize::from(it)).unwrap_or("another access"));
        let index = |level: u32| {
            let bits = u64::BITS / u32::from(self.levels);
            (self.element >> (bits * level) & u64::MAX >> (u64::BITS - bits)).to_string()
        };
        let element = match &(0..self.levels.into()).map(index).collect::<Vec<_>>()[..] {
            [] => "one element".to_owned(),
            [only] => format!("element {only}"),
            several => format!("element [{}]", several.join(", ")),
        };
        format!(
            "data race: two iterations touch {element} of `{name}`, one through {earlier} and one through {stopped}"
        )
    }

    /// Stops the region.
    #[inline(always)]
    #[track_caller]
    pub fn report(self, text: &'static str) -> ! {
        #[cfg(omp_gpu)]
        if super::gpu::is_running() {
            super::gpu::panic::conflict(self, text);
        }
        self.report_on_cpu(text)
    }

    #[cold]
    #[track_caller]
    fn report_on_cpu(self, text: &str) -> ! {
        panic!("{}", self.describe(text))
    }
}
