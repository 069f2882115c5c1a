//! Git's binary patches: base 85 lines of a zlib stream, which holds a file or a delta.

use std::io::{Read, Write};

use super::error::PatchError;
use crate::corpus::tree::MAX_FILE_BYTES;

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

#[derive(Debug, Clone)]
pub struct BinaryPatch {
    pub forward: Block,
    pub reverse: Option<Block>,
}

impl BinaryPatch {
    /// Applies the patch. It has no context lines, so the reverse block is used to check that `old`
    /// is the right file.
    pub fn apply(&self, old: &[u8]) -> Result<Vec<u8>, PatchError> {
        let new = self.forward.apply(old)?;
        match &self.reverse {
            Some(reverse) if reverse.apply(&new)? != old => Err(PatchError::OtherContent),
            _ => Ok(new),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Block {
    is_delta: bool,
    size: usize,
    deflated: Vec<u8>,
}

impl Block {
    pub fn new(is_delta: bool, size: usize) -> Self {
        Self {
            is_delta,
            size,
            deflated: Vec::new(),
        }
    }

    pub fn push_line(&mut self, line: &[u8]) -> Result<(), PatchError> {
        let bytes = decode_line(line).ok_or(PatchError::DamagedLine)?;
        self.deflated.extend(bytes);
        Ok(())
    }

    fn apply(&self, old: &[u8]) -> Result<Vec<u8>, PatchError> {
        if self.size as u64 > MAX_FILE_BYTES {
            return Err(PatchError::TooLarge);
        }
        let mut data = Vec::new();
        let inflater = flate2::read::ZlibDecoder::new(self.deflated.as_slice());
        let read = inflater.take(self.size as u64 + 1).read_to_end(&mut data);
        if read.ok() != Some(self.size) {
            return Err(PatchError::WrongSize);
        }
        if !self.is_delta {
            return Ok(data);
        }
        apply_delta(&data, old).ok_or(PatchError::DeltaMismatch)
    }
}

/// A block that holds the whole of `bytes`.
pub fn literal(bytes: &[u8]) -> Vec<u8> {
    let mut deflater = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    let deflated = deflater.write_all(bytes).and_then(|()| deflater.finish());
    let mut block = format!("literal {}\n", bytes.len()).into_bytes();
    for line in deflated.expect("memory takes any write").chunks(52) {
        block.push(DIGITS[line.len() + 9]);
        for group in line.chunks(4) {
            let word = (0..4).fold(0u32, |word, at| {
                word << 8 | u32::from(*group.get(at).unwrap_or(&0))
            });
            block.extend(
                (0..5)
                    .rev()
                    .map(|place| DIGITS[(word / 85u32.pow(place) % 85) as usize]),
            );
        }
        block.push(b'\n');
    }
    block.push(b'\n');
    block
}

/// Decodes a line: a letter gives the number of bytes, and each five digits then give four bytes.
fn decode_line(line: &[u8]) -> Option<Vec<u8>> {
    let value = |digit: &u8| DIGITS.iter().position(|known| known == digit);
    let (letter, digits) = line.split_first()?;
    let length = value(letter).filter(|_| letter.is_ascii_alphabetic())? - 9;
    if digits.len() != length.div_ceil(4) * 5 {
        return None;
    }
    let mut bytes = Vec::new();
    for group in digits.chunks(5) {
        let mut digits = group.iter();
        let word = digits.try_fold(0u64, |word, digit| Some(word * 85 + value(digit)? as u64))?;
        bytes.extend(u32::try_from(word).ok()?.to_be_bytes());
    }
    bytes.truncate(length);
    Some(bytes)
}

/// Applies a delta: two sizes, and then instructions that copy from `old` or insert new bytes.
fn apply_delta(mut delta: &[u8], old: &[u8]) -> Option<Vec<u8>> {
    let old_size = varint(&mut delta)?;
    let new_size = varint(&mut delta)?;
    if old_size != old.len() || new_size as u64 > MAX_FILE_BYTES {
        return None;
    }
    let mut new = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        if instruction & 0x80 == 0 {
            new.extend(delta.split_off(..usize::from(instruction))?);
        } else {
            let offset = sparse(&mut delta, instruction & 0x0f)?;
            let length = sparse(&mut delta, (instruction >> 4) & 0x07)?;
            let length = if length == 0 { 0x10000 } else { length };
            new.extend(old.get(offset..offset + length)?);
        }
        if new.len() > new_size {
            return None;
        }
    }
    (new.len() == new_size).then_some(new)
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0;
    for shift in (0..35).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

/// A little-endian number, of which only the bytes marked in `present` are stored.
fn sparse(bytes: &mut &[u8], present: u8) -> Option<usize> {
    let mut places = (0..4).filter(|place| present & (1 << place) != 0);
    places.try_fold(0, |value, place| {
        Some(value | usize::from(*bytes.split_off_first()?) << (8 * place))
    })
}
