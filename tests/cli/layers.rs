//! Each folder of `src` uses only those that `lib.rs` declares after it.

use std::path::Path;

use crate::support::files;

#[test]
fn no_folder_imports_upward() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let declared =
        root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let order: Vec<&str> = declared.map(|name| name.trim_end_matches(';')).collect();
    assert_eq!(
        order.len(),
        source.read_dir().unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir()).count()
    );
    for (rank, folder) in order.iter().enumerate() {
        for (name, path) in files(&source.join(folder)) {
            let text = std::fs::read_to_string(path).unwrap();
            let above =
                order[..rank].iter().find(|other| text.contains(&format!("crate::{other}")));
            assert_eq!(above, None, "{folder}/{name}");
        }
    }
}
