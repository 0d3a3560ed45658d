//! UCF of either version, through to a writer.
#![no_main]

use chatport::port::Original;
use chatport::ucf::Notes;
use chatport_fuzz::sandbox::fixture;
use chatport_fuzz::{assert_portable, mutate, sow};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(
    init: sow("ucf", fixture("ucf").read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap())),
    |input: &[u8]| {
        if let Ok(original) = Original::from_stream(input, "input".as_ref()) {
            assert_portable(&original.read(&mut Notes::default()).unwrap(), input);
        }
    }
);

fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate(buffer, size, most, seed)
});
