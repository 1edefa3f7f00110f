//! What the config amounts to now. The terminal and the model get their answers from here.

mod answer;
mod directory;
mod savings;
mod shelf;
mod status;

pub use directory::{Directory, Way};
pub use savings::{Cost, Savings};
pub use shelf::{Shelf, Stock};
pub use status::{Overview, ServerStatus};
