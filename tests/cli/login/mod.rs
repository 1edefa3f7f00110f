//! `login` and `logout`, against a sign-in service that a test can bend.

mod accounts;
mod protocol;
mod released;
mod secrets;
mod service;
mod tokens;
