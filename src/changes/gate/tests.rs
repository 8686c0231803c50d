//! The gate behind the real door, on a real repository and without a kernel.
