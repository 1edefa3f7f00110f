//! Files and choices in; a [`Plan`] out. Nothing here touches a file.
//!
//! ```text
//! facts + choices  ->  intents  ->  the dialect's edits  ->  try on the model  ->  plan
//! ```
//!
//! Every plan starts from the baseline: the config with our edits undone. Its rights are the
//! ones to keep, so a plan never depends on what an earlier run wrote.

mod backoff;
mod baseline;
mod choose;
mod confinement;
mod context;
mod decide;
mod diff;
mod enable;
mod footprint;
mod inputs;
mod install;
mod intents;
mod modes;
pub mod naming;
pub mod npm_takeover;
mod other_version;
mod outcome;
mod owned_files;
mod part;
mod pins;
mod placement;
pub mod promise;
pub mod proxy_policy;
mod rewrite;
mod router;
mod sharing;
mod solve;
mod subtask;
mod trial;
mod user_edits;
mod withdraw;

pub use baseline::baseline;
pub use context::profile_of;
pub use diff::FileChange;
pub use enable::{check_size, enable};
pub use footprint::{Footprint, Footprints};
pub use inputs::{Catalogs, Files, Inputs, PinRequest, Request, ServerRequest};
pub use install::{Install, Lock, Locks};
pub use outcome::{LockChange, Plan};
pub use placement::{Holder, Placement, Reason};
pub use router::Router;
pub use sharing::{Part, Sharing, Standing};
pub use withdraw::{Removal, withdraw};
