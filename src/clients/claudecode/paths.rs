//! Where Claude Code keeps things.

use std::path::PathBuf;

use crate::Environment;

/// The client's own folder, which is in the same place on every system.
pub fn home(env: &Environment) -> PathBuf {
    env.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// The name of a project's folder in the store. It is lossy, so a reader takes the cwd from the records.
pub fn project_key(cwd: &str) -> String {
    const LONGEST: usize = 200;
    let plain = |unit| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii_alphanumeric)
            .map_or('-', char::from)
    };
    let key: String = cwd.encode_utf16().map(plain).collect();
    if key.len() <= LONGEST {
        return key;
    }
    let hash = cwd.encode_utf16().fold(0_i32, |hash, unit| {
        hash.wrapping_mul(31).wrapping_add(unit.into())
    });
    let quotients = std::iter::successors(Some(hash.unsigned_abs()), |rest| {
        (*rest >= 36).then_some(rest / 36)
    });
    let digits: Vec<char> = quotients
        .filter_map(|rest| char::from_digit(rest % 36, 36))
        .collect();
    format!(
        "{}-{}",
        &key[..LONGEST],
        digits.iter().rev().collect::<String>()
    )
}

/// The one folder name that the user has chosen for every project. The client heeds it only in a moved home.
pub fn fixed_project_key(env: &Environment) -> Option<&str> {
    let legal = |name: &&str| {
        name.len() <= 64
            && name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    env.variable("CLAUDE_CONFIG_DIR")
        .and(env.variable("CLAUDE_CODE_PROJECT_DIR_NAME"))
        .filter(legal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_utf16_unit_outside_letters_and_digits_is_a_dash() {
        assert_eq!(project_key("/Users/dev/my app.v2"), "-Users-dev-my-app-v2");
        assert_eq!(project_key(r"C:\dev\shop"), "C--dev-shop");
        assert_eq!(project_key("/é价🙂"), "-----");
    }

    #[test]
    fn a_long_key_is_cut_and_given_a_hash_of_the_path() {
        assert_eq!(project_key(&"a".repeat(200)), "a".repeat(200));
        assert_eq!(
            project_key(&format!("/价/{}", "a".repeat(210))),
            format!("---{}-k1euc9", "a".repeat(197))
        );
    }
}
