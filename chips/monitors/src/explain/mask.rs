//! Which interrupt causes are masked, and since when.

use super::LONG;
use crate::Note;
use crate::shadow::Event;
use crate::state::Seen;

/// A mask that one register sets bits of, and another clears them.
#[derive(Default)]
pub struct Mask {
    pub unmasked: u64,
    pub ever_unmasked: u64,
    pub last_unmasking: Option<Event>,
    /// For each bit, the write that last cleared it.
    masked_by: Vec<(u64, Event)>,
}

impl Mask {
    pub fn set(&mut self, bits: u64, write: &Event) {
        if bits == 0 {
            return;
        }
        self.unmasked |= bits;
        self.ever_unmasked |= bits;
        self.last_unmasking = Some(*write);
        self.masked_by.retain_mut(|(masked, _)| {
            *masked &= !bits;
            *masked != 0
        });
    }

    pub fn clear(&mut self, bits: u64, write: &Event) {
        if self.unmasked & bits != 0 {
            self.masked_by.push((self.unmasked & bits, *write));
        }
        self.unmasked &= !bits;
    }

    /// A note if all of `bits` have long been masked. `cause` is their name, and `register` the mask's.
    pub fn explain(&self, seen: &Seen<'_>, bits: u64, cause: &str, register: &str) -> Option<Note> {
        if self.unmasked & bits != 0 {
            return None;
        }
        let consequence = "so it raises no interrupt";
        let Some((_, write)) = self
            .masked_by
            .iter()
            .rfind(|(masked, _)| masked & bits != 0)
        else {
            return Some(Note::new(format!(
                "{cause} has not been unmasked in {register} since the reset, {consequence}"
            )));
        };
        let time = seen.host.now().saturating_sub(write.time);
        let text = format!("{cause} has been masked in {register} for {time:.1?}, {consequence}");
        (time >= LONG).then(|| Note::new(text).at("masked here", write.site))
    }
}
