//! The reference host: `gateway --config FILE [--listen ADDR] [--stdio] [--check]`.
//!
//! Its code is this package's library, so that other hosts can add tools to it.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    n0_examples::main(async |_| Ok(()))
}
