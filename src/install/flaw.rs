//! What is wrong with a lock file that parses.

pub struct Flaw {
    /// The key to look under.
    pub key: String,
    pub cause: &'static str,
}

impl Flaw {
    pub fn never_made(file: &str) -> Self {
        Self { key: file.to_owned(), cause: "it lists an edit that mcp-triage never makes" }
    }

    pub fn foreign(path: &str) -> Self {
        let cause = "it names a path that is not one of OpenCode's files in its scope";
        Self { key: path.to_owned(), cause }
    }
}
