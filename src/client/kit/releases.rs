//! The numbers of a client's releases.

use std::process::Command;

use crate::Environment;

/// The first three numbers of a release, which order releases well enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub [u32; 3]);

impl Release {
    /// Such as `2.1.358`, `v2.2.5` or `0.2.1-rc.2`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text
            .trim()
            .trim_start_matches('v')
            .split(['.', '-', '+'])
            .map(str::parse);
        let mut next = || numbers.next()?.ok();
        Some(Self([next()?, next()?, next()?]))
    }

    pub fn major(self) -> u32 {
        self.0[0]
    }
}

/// The release of a program on the `PATH`, which prints it alone or after its name.
pub fn installed(program: &str, environment: &Environment) -> Option<Release> {
    let mut command = Command::new(environment.program(program)?);
    let output = command
        .arg("--version")
        .env_clear()
        .envs(&environment.variables)
        .output()
        .ok()?;
    stated(program, &String::from_utf8_lossy(&output.stdout))
}

fn stated(program: &str, output: &str) -> Option<Release> {
    Release::parse(output.strip_prefix(program).unwrap_or(output))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_program_of_the_same_name_states_no_release() {
        assert_eq!(
            stated("opencode", "opencode v2.2.5\n"),
            Some(Release([2, 2, 5]))
        );
        assert_eq!(stated("dsh", "0.1.5-rc.1\n"), Some(Release([0, 1, 5])));
        assert_eq!(stated("dsh", "Dancer's shell version 0.25.10\n"), None);
    }
}
