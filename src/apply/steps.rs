//! Counts the steps that change the disk. In a debug build a test can make any one of them fail
//! or die, with `MCP_TRIAGE_FAULT=fail:N` or `die:N`.

use std::io;
use std::path::Path;

use crate::base::env::Env;
use crate::base::error::{Error, Result};

#[derive(Default)]
pub struct Steps {
    taken: usize,
    fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    FailAt(usize),
    DieAt(usize),
}

impl Fault {
    fn parse(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("fail", step) => step.parse().ok().map(Self::FailAt),
            ("die", step) => step.parse().ok().map(Self::DieAt),
            _ => None,
        }
    }
}

impl Steps {
    pub fn new(env: &Env) -> Self {
        let wanted = env.var("MCP_TRIAGE_FAULT").filter(|_| cfg!(debug_assertions));
        Self { taken: 0, fault: wanted.and_then(Fault::parse) }
    }

    pub fn take<T>(&mut self, path: &Path, step: impl FnOnce() -> io::Result<T>) -> Result<T> {
        self.taken += 1;
        if self.fault == Some(Fault::DieAt(self.taken)) {
            std::process::exit(137);
        }
        let outcome = if self.fault == Some(Fault::FailAt(self.taken)) {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            step()
        };
        outcome.map_err(|cause| Error::io("write", path, &cause))
    }
}
