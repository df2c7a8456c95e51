//! Black-box tests: they run the real binary, and talk to it over real sockets.
//! They are one crate, so that they link once.

mod support;

mod bench;
mod delivery;
