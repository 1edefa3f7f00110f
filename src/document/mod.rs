//! JSONC and YAML front matter as text: a strict reader for both, and edits for JSONC.
//!
//! Edits splice the text, so comments and layout survive. They find their place by path,
//! so they can be taken out after the file was reformatted. Nothing here knows OpenCode.

mod edit;
pub mod front_matter;
pub mod jsonc;
mod layout;
mod lexical;
mod node;
mod render;
mod take_out;
#[cfg(test)]
mod tests;
mod undo;
mod yaml_outline;

use std::ops::Range;

pub use edit::{EmptyMaps, KeyPath, Patch, Tree, branch, key_path, walk};
use layout::{Layout, Splice};
pub use node::{Fault, Map, Member, Node, Value};
pub use undo::{Change, Edit, prefix_of};

pub const BOM: &str = "\u{feff}";

/// Finds the spans that another program replaces before it parses the text.
pub type HoleFinder = fn(&str) -> Vec<Range<usize>>;

#[derive(Clone, Copy, Debug)]
pub enum Syntax {
    Jsonc(HoleFinder),
    FrontMatter,
}

/// A text that is being edited.
#[derive(Clone, Debug)]
pub struct Document {
    pub text: String,
    syntax: Syntax,
}

impl Document {
    pub fn new(text: impl Into<String>, syntax: Syntax) -> Self {
        Self { text: text.into(), syntax }
    }

    /// The document as written, with any holes left as they are.
    pub fn outline(&self) -> Result<Node, Fault> {
        match self.syntax {
            Syntax::Jsonc(find) => {
                jsonc::parse(&lexical::fill_holes(&self.text, &find(&self.text)))
            }
            Syntax::FrontMatter => yaml_outline::outline(&self.text),
        }
    }

    /// Gives an empty file, or Markdown without front matter, a root to edit.
    /// Returns whether it needed one.
    pub fn add_root(&mut self) -> bool {
        let missing = self.lacks_root();
        if missing {
            self.text.insert_str(bom_length(&self.text), &self.empty_root());
        }
        missing
    }

    pub fn lacks_root(&self) -> bool {
        match self.syntax {
            Syntax::Jsonc(_) => bom_length(&self.text) == self.text.len(),
            Syntax::FrontMatter => front_matter::locate(&self.text).is_none(),
        }
    }

    /// The inverse of [`Self::add_root`]. Returns whether the root was still empty.
    pub fn remove_root(&mut self) -> bool {
        let start = bom_length(&self.text);
        let root = self.empty_root();
        let empty = match self.syntax {
            Syntax::Jsonc(_) => self.text[start..] == root,
            Syntax::FrontMatter => self.text[start..].starts_with(&root),
        };
        if empty {
            self.text.replace_range(start..start + root.len(), "");
        }
        empty
    }

    fn empty_root(&self) -> String {
        let eol = layout::line_end(&self.text);
        match self.syntax {
            Syntax::Jsonc(_) => format!("{{}}{eol}"),
            Syntax::FrontMatter => format!("---{eol}---{eol}"),
        }
    }

    /// Finds out whether a value has a comment or a placeholder between its members, at any depth.
    pub fn comment_finder<'a>(&'a self, root: &Node) -> impl Fn(&Node) -> bool + use<'a> {
        let layout = Layout::of(&self.text, root);
        move |node| layout.has_comment(node)
    }

    /// Parses once, lets `work` list splices that do not overlap, and makes them.
    fn revise<T>(
        &mut self,
        work: impl FnOnce(&Layout, &Node, &mut Vec<Splice>) -> T,
    ) -> Result<T, Fault> {
        let root = self.outline()?;
        let mut splices = Vec::new();
        let result = work(&Layout::of(&self.text, &root), &root, &mut splices);
        self.text = layout::spliced(&self.text, splices);
        Ok(result)
    }
}

fn bom_length(text: &str) -> usize {
    if text.starts_with(BOM) { BOM.len() } else { 0 }
}
