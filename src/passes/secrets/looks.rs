//! What a value looks like: words, a name in code, or random characters.

use super::escaped::run;

/// For each letter, those that commonly follow it in English and in code.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aeilorsuy",
    "acehiklorstu",
    "adeilorsu",
    "acdefgilmnpqrstvwxy",
    "aefiloru",
    "aehilnorsu",
    "aeiortu",
    "abcdefglmnoprstvxz",
    "esu",
    "eis",
    "adeilostuy",
    "abeimopsu",
    "acdefgiklnostuvy",
    "abcdfgiklmnoprstuvw",
    "aehiloprstu",
    "u",
    "acdefgiklmnorstuvy",
    "acehiklopstuwy",
    "acehiloprstuy",
    "abcdegilmnprst",
    "aeio",
    "aehinors",
    "eipt",
    "eops",
    "e",
];

/// Whether two bytes are small letters that are often neighbours.
pub(super) fn is_common(first: u8, second: u8) -> bool {
    FOLLOWERS
        .get(usize::from(first.wrapping_sub(b'a')))
        .is_some_and(|followers| followers.bytes().any(|byte| byte == second))
}

/// Whether many neighbouring characters would not be neighbours in words. In `getUserToken2` a fifth would not, in
/// random letters two thirds, and in hex or base64 four fifths.
pub(super) fn is_random(value: &str) -> bool {
    let mut pairs = 0;
    let mut odd = 0;
    for pair in value.as_bytes().windows(2) {
        let is_odd = match (pair[0], pair[1]) {
            (b'0'..=b'9', b'0'..=b'9') => continue,
            (first, second)
                if !first.is_ascii_alphanumeric() || !second.is_ascii_alphanumeric() =>
            {
                continue;
            }
            (b'0'..=b'9', _) | (_, b'0'..=b'9') | (b'a'..=b'z', b'A'..=b'Z') => true,
            (first, second) => !is_common(first.to_ascii_lowercase(), second.to_ascii_lowercase()),
        };
        pairs += 1;
        odd += usize::from(is_odd);
    }
    odd >= 4 && odd * 5 > pairs * 2
}

/// Whether it has letters, and also a digit or a sign that words and names do not have.
pub(super) fn is_mixed(value: &str) -> bool {
    let is_sign = |c: char| c.is_ascii_digit() || "!@#$%^&*".contains(c);
    value.contains(char::is_alphabetic) && value.trim_end_matches(['!', '?']).contains(is_sign)
}

pub(super) fn has_both_cases(value: &str) -> bool {
    value.contains(char::is_uppercase) && value.contains(char::is_lowercase)
}

/// The words and numbers of a name or a value: `getAPIKey_v2` has `get`, `API`, `Key`, `v` and `2`.
pub(super) fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = &rest[rest.bytes().position(|byte| byte.is_ascii_alphanumeric())?..];
        let count =
            |from: usize, class: fn(&u8) -> bool| rest.bytes().skip(from).take_while(class).count();
        let capitals = count(0, u8::is_ascii_uppercase);
        let length = match (capitals, count(capitals, u8::is_ascii_lowercase)) {
            (0, 0) => count(0, u8::is_ascii_digit),
            (2.., 1..) => capitals - 1,
            (_, small) => capitals + small,
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        Some(piece)
    })
}

/// Whether a word, in any case, is in a list.
pub(super) fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Whether it is short words joined by underscores, as `__X32_SYSCALL_BIT` is. A password tends to end in a number.
pub(super) fn is_identifier(value: &str) -> bool {
    let is_joined = value.contains('_')
        && value
            .split('_')
            .all(|part| part.len() < 12 && run(part, "") == part);
    let starts_plainly = value
        .split('_')
        .next()
        .is_some_and(|part| !has_both_cases(part));
    is_joined && starts_plainly && !value.ends_with(|c: char| c.is_ascii_digit())
}

/// Whether it is a name such as `DB_PASSWORD_2`.
pub(super) fn is_constant(value: &str) -> bool {
    value.contains('_')
        && run(value, "_") == value
        && !value.contains(char::is_lowercase)
        && !is_random(value)
}

pub(super) fn is_snake_case(value: &str) -> bool {
    run(value, "_") == value && !value.contains(char::is_uppercase)
}

/// Whether it could be a variable or a type, or a reference to one.
pub(super) fn is_operand(value: &str) -> bool {
    let name = value.trim_start_matches(['&', '*']);
    run(name, "_$") == name && !is_random(name)
}

/// Whether text outside quotes starts with an expression: a call, an index, a member, a type.
pub(super) fn is_code(text: &str) -> bool {
    const OPERATORS: [&str; 9] = ["::", "->", "?.", "||", "&&", "??", "!(", "=>", "()"];
    let operand = text.trim_start_matches(['&', '*', '!', '@', ':', '-', '+', '(', '[', '.', '#']);
    let path = run(operand, "_.$");
    let rest = &operand[path.len()..];
    if !rest.starts_with('(')
        && path
            .split(['.', '_'])
            .any(|part| part.len() >= 12 && is_random(part))
    {
        return false;
    }
    let is_member = path
        .split('.')
        .skip(1)
        .any(|part| part.starts_with(|c: char| !c.is_ascii_digit()));
    let is_applied = rest.starts_with(['(', '[', '<', '{']);
    text.starts_with(['(', '[', '{'])
        || ["this.", "self.", "!0", "!1", "**"]
            .iter()
            .any(|start| text.starts_with(start))
        || path.ends_with('.') && rest.starts_with('#') && path.len() == 2
        || OPERATORS.iter().any(|operator| rest.contains(operator))
        || is_applied && (!is_random(path) || path.len() >= 12)
        || is_member
            && (rest.is_empty() && !path.contains(char::is_numeric)
                || is_applied
                || !is_random(path))
}
