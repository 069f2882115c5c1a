//! Reads and writes a guest's linear memory. An address out of bounds traps the guest.

use wasmtime_wasi::p2::{FsError, FsResult};

use crate::isolate::wasm::CHUNK_BYTES;

/// The guest's memory, for the length of one call.
pub struct GuestMemory<'a>(pub &'a mut [u8]);

/// Encodes a struct as little-endian 64-bit words. Narrower fields are shifted into their words.
pub fn encode_words<const N: usize>(words: [u64; N]) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

impl GuestMemory<'_> {
    pub fn slice(&mut self, at: u64, length: u64) -> FsResult<&mut [u8]> {
        let range = at as usize..at.saturating_add(length) as usize;
        let bytes = self.0.get_mut(range);
        bytes.ok_or_else(|| FsError::trap(wasmtime::Trap::MemoryOutOfBounds))
    }

    /// Reads a little-endian number of `length` bytes.
    pub fn read_number(&mut self, at: u64, length: u64) -> FsResult<u64> {
        let highest_first = self.slice(at, length)?.iter().rev();
        Ok(highest_first.fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    pub fn read_text(&mut self, at: u64, length: u64) -> FsResult<String> {
        let bytes = self.slice(at, length.min(CHUNK_BYTES as u64))?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn write(&mut self, at: u64, bytes: &[u8]) -> FsResult<()> {
        self.slice(at, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    /// Writes a 32-bit size or address.
    pub fn write_size(&mut self, at: u64, size: usize) -> FsResult<()> {
        self.write(at, &(size as u32).to_le_bytes())
    }

    /// Writes as much of `bytes` as fits in the buffer, and writes how much that was.
    pub fn write_truncated(
        &mut self,
        [at, capacity, length_at]: [u64; 3],
        bytes: &[u8],
    ) -> FsResult<()> {
        let bytes = &bytes[..bytes.len().min(capacity as usize)];
        self.write(at, bytes)?;
        self.write_size(length_at, bytes.len())
    }

    /// Writes how many strings there are, and how many bytes [`Self::write_strings`] needs for them.
    pub fn write_string_sizes(
        &mut self,
        count_at: u64,
        bytes_at: u64,
        strings: &[String],
    ) -> FsResult<()> {
        self.write_size(count_at, strings.len())?;
        self.write_size(bytes_at, strings.iter().map(|text| text.len() + 1).sum())
    }

    /// Writes C strings one after another, and a list of their addresses.
    pub fn write_strings(
        &mut self,
        list_at: u64,
        mut text_at: u64,
        strings: &[String],
    ) -> FsResult<()> {
        for (index, text) in (0..).zip(strings) {
            self.write_size(list_at + 4 * index, text_at as usize)?;
            self.write(text_at, format!("{text}\0").as_bytes())?;
            text_at += text.len() as u64 + 1;
        }
        Ok(())
    }
}
