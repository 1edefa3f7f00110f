//! What an install remembers: the user's choices, and what it wrote.
//!
//! `docs/lock-file.md` describes the format. It holds no secret and no copy of the config.

mod choices;
mod file_record;
pub mod format;
mod receipt;

pub use choices::{Choices, Mode, ServerChoices};
pub use file_record::{FileRecord, Origin};
pub use receipt::{Receipt, Version};
