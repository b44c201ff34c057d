//! The reference host: `gateway --config FILE [--listen ADDR] [--stdio] [--check]`.
//!
//! Its code is this package's library, so that other hosts can add tools to it.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // In milliseconds. With the default of a second, what large results have freed adds a quarter to the peak.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    n0_examples::main(async |_| Ok(()))
}
