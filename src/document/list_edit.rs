//! Items added to the end of a list, and their removal.

use serde_json::Value as Json;

use super::layout::{Layout, Splice};
use super::{Map, Member, Node};

impl Layout<'_> {
    /// A list as a map whose members have no keys, so that both are edited alike.
    pub(super) fn as_members(&self, list: &Node) -> Option<Map> {
        let keyless = |item: &Node| Member {
            key: String::new(),
            key_range: item.range.start..item.range.start,
            node: item.clone(),
        };
        let indented = !self.text[list.range.clone()].starts_with('[');
        Some(Map { members: list.as_list()?.iter().map(keyless).collect(), indented })
    }

    /// Returns whether `list` is one.
    pub(super) fn append(&self, list: &Node, items: &[Json], splices: &mut Vec<Splice>) -> bool {
        let Some(members) = self.as_members(list) else { return false };
        match members.members.last().filter(|_| members.indented) {
            Some(last) => {
                let end = self.past_comments(last.node.range.end, true).0;
                let lead = format!("{}{}- ", self.eol, self.indent_at(last.node.range.start));
                let lines = items.iter().map(|item| format!("{lead}{}", self.inline(item)));
                splices.push((end..end, lines.collect()));
            }
            None => {
                let write = |_: Option<&str>| items.iter().map(|item| self.inline(item)).collect();
                self.extend(list, &members, false, write, splices);
            }
        }
        true
    }

    /// Takes out the last item that equals each of `items`.
    pub(super) fn take_back(&self, list: &Node, items: &[Json], splices: &mut Vec<Splice>) {
        let Some(all) = self.as_members(list) else { return };
        let position = |item: &Json| all.members.iter().rposition(|own| own.node.equals(item));
        let mut doomed: Vec<usize> = items.iter().filter_map(position).collect();
        doomed.sort_unstable();
        doomed.dedup();
        self.removal(&all, &doomed, splices);
        if all.indented && doomed.len() == all.members.len() {
            // Without its lines, a YAML key would hold null rather than an empty list.
            splices.push((list.range.start..list.range.start, " []".to_owned()));
        }
    }
}
