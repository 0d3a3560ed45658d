//! Not built yet.

pub static OMP: super::Client = super::unbuilt::client("omp");
pub static PI: super::Client = super::unbuilt::client("pi");
