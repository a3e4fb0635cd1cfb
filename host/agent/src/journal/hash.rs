//! The hashes by which a replay knows a request again. They are stored, so they cannot change.

use std::io;

use serde::Serialize;
use serde_json::ser::Formatter;
use sha2::{Digest, Sha256};

/// How much of a request is kept for people to read.
const MAX_INPUT: usize = 1000;

/// Writes 1.50 as 1.5. Stored hashes are of numbers in this form, unless it would make two integers alike.
struct PlainNumbers;

impl Formatter for PlainNumbers {
    fn write_number_str<W: ?Sized + io::Write>(&mut self, writer: &mut W, number: &str) -> io::Result<()> {
        match number.parse::<f64>() {
            Ok(float) if float.is_finite() && (number.contains(['.', 'e', 'E']) || number == "-0") => {
                self.write_f64(writer, float)
            }
            _ => writer.write_all(number.as_bytes()),
        }
    }
}

/// A hash of a value's JSON.
pub(crate) fn fingerprint(value: &impl Serialize) -> String {
    digest("", value).0
}

/// The hash of a request, and its start.
pub(super) fn digest(name: &str, request: &impl Serialize) -> (String, String) {
    struct Tee(Sha256, Vec<u8>);

    impl io::Write for Tee {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            self.1.extend_from_slice(&bytes[..bytes.len().min(MAX_INPUT - self.1.len())]);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut tee = Tee(Sha256::new_with_prefix(name), Vec::with_capacity(MAX_INPUT));
    // Neither the writer nor any request's serializer can fail.
    drop(request.serialize(&mut serde_json::Serializer::with_formatter(&mut tee, PlainNumbers)));
    (hex::encode(&tee.0.finalize()[..16]), String::from_utf8_lossy(&tee.1).into())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_numbers_spelling_does_not_change_a_hash_and_its_value_does() {
        let hash = |json: &str| fingerprint(&serde_json::from_str::<Value>(json).unwrap());
        assert_eq!(hash("[1.50, 1e2, 7]"), fingerprint(&(1.5, 100.0, 7)));
        assert_ne!(hash("25000000000000000001"), hash("25000000000000000002"));
    }
}
