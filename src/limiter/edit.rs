//! A change to a stored value, worked out before anything is written.
//!
//! Each range of bytes costs one replicated command, so a change has at most two: the front of the
//! value, and one patch further in.

use smallvec::SmallVec;

use super::Millis;
use super::codec::{Front, overwrite};

/// What a meter writes. The bytes that it leaves out stay as they are.
#[derive(Debug, Default)]
pub struct Draft {
    /// The header, to which the meter appends the first bytes of its body.
    pub front: Front,
    /// Where in the body the patch goes.
    pub patch_at: usize,
    pub patch: SmallVec<[u8; 96]>,
}

#[derive(Debug, Default)]
pub struct Edit {
    pub(super) draft: Draft,
    pub(super) header_len: usize,
    /// The value's length afterwards; 0 if nothing is to be written.
    pub len: usize,
    /// The value is to be made anew, of `len` zeros, before the ranges are written.
    pub resizes: bool,
    /// The edit creates the key or gives it room for more charges, so full memory refuses it.
    pub grows: bool,
    /// The expiry to set. It is `None` only if the key has one that will do, and is not resized.
    pub expiry: Option<Millis>,
}

impl Edit {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The ranges to write, as offset and bytes. Either may be empty.
    #[inline(always)]
    pub fn ranges(&self) -> [(usize, &[u8]); 2] {
        [
            (0, self.draft.front.as_slice()),
            (self.header_len + self.draft.patch_at, &self.draft.patch),
        ]
    }

    /// Applies the edit to a value that is held outside a server.
    pub fn apply(&self, value: &mut Vec<u8>) {
        if self.resizes {
            *value = vec![0; self.len];
        }
        for (offset, bytes) in self.ranges() {
            overwrite(value, offset, bytes);
        }
    }

    /// Makes the patch the whole body, for when a header of another length displaces it.
    #[cold]
    pub(super) fn carry_over(&mut self, old_body: &[u8]) {
        let draft = &mut self.draft;
        let mut body = old_body.to_vec();
        let front = draft.front.as_slice().get(self.header_len..);
        overwrite(&mut body, 0, front.unwrap_or_default());
        overwrite(&mut body, draft.patch_at, &draft.patch);
        draft.front.truncate(self.header_len);
        (draft.patch_at, draft.patch) = (0, body.into());
    }
}
