//! X11's authority files, which hold the cookies that open displays. Pure.
//!
//! An entry is a family of addresses, and then four fields with their lengths: the address, the
//! display's number, the kind of secret, and the secret.

pub const COOKIE_KIND: &[u8] = b"MIT-MAGIC-COOKIE-1";
const ANY_FAMILY: [u8; 2] = [0xff; 2];

/// A file that offers `cookie` to any display.
pub fn file_with(cookie: &[u8]) -> Vec<u8> {
    let mut file = ANY_FAMILY.to_vec();
    let fields: [&[u8]; 4] = [b"", b"", COOKIE_KIND, cookie];
    for field in fields {
        file.extend((field.len() as u16).to_be_bytes());
        file.extend(field);
    }
    file
}

/// The first cookie that `file` has for a display's number.
pub fn find_cookie(mut file: &[u8], display: u16) -> Option<&[u8]> {
    let display = display.to_string();
    loop {
        let (_address, rest) = split_field(file.get(ANY_FAMILY.len()..)?)?;
        let (number, rest) = split_field(rest)?;
        let (kind, rest) = split_field(rest)?;
        let (cookie, rest) = split_field(rest)?;
        if kind == COOKIE_KIND && (number.is_empty() || number == display.as_bytes()) {
            return Some(cookie);
        }
        file = rest;
    }
}

fn split_field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk::<2>()?;
    rest.split_at_checked(u16::from_be_bytes(*length).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_is_found_behind_another_displays() {
        let other = b"\x01\x00\x00\x02vm\x00\x017\x00\x12MIT-MAGIC-COOKIE-1\x00\x02no";
        let file = [other.as_slice(), file_with(b"yes").as_slice()].concat();
        assert_eq!(find_cookie(&file, 3), Some(b"yes".as_slice()));
        assert_eq!(find_cookie(&file[..file.len() - 1], 3), None);
    }
}
