//! Takes the user's prose out of a chat message, and leaves what they pasted.

/// People say what they want before a long paste or after it, so only its ends are read.
const HEAD_BYTES: usize = 3000;
const TAIL_BYTES: usize = 1000;
const FIRST_SENTENCES: usize = 8;
const LAST_SENTENCES: usize = 4;
const FENCE: &str = "```";

const FILE_ENDINGS: [&str; 33] = [
    "ts", "tsx", "js", "jsx", "mjs", "py", "rs", "go", "rb", "java", "kt", "swift", "c", "h",
    "cpp", "cs", "php", "sh", "sql", "css", "scss", "html", "vue", "svelte", "json", "jsonc",
    "yaml", "yml", "toml", "md", "env", "lock", "tf",
];
const SOURCE_FOLDERS: [&str; 5] = ["src/", "lib/", "tests/", "test/", "app/"];

#[derive(Default)]
pub struct Message<'a> {
    pub sentences: Vec<&'a str>,
    pub has_paste: bool,
}

impl<'a> Message<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut message = Self::default();
        if text.len() <= HEAD_BYTES + TAIL_BYTES {
            message.add(text);
        } else {
            message.add(&text[..text.floor_char_boundary(HEAD_BYTES)]);
            message.add(tail(text));
        }
        let count = message.sentences.len();
        if count > FIRST_SENTENCES + LAST_SENTENCES {
            message.sentences.drain(FIRST_SENTENCES..count - LAST_SENTENCES);
        }
        message
    }

    /// `text` starts outside any fence.
    fn add(&mut self, text: &'a str) {
        self.has_paste |= text.contains(FENCE);
        for line in text.split(FENCE).step_by(2).flat_map(str::lines) {
            if looks_pasted(line) {
                self.has_paste = true;
                continue;
            }
            let sentences = line.split(". ").flat_map(|part| part.split_inclusive("? "));
            let sentences = sentences.flat_map(|part| part.split("! ")).map(str::trim);
            self.sentences.extend(sentences.filter(|sentence| !sentence.is_empty()));
        }
    }
}

/// The end of a long text, from the first whole line that is outside any fence.
fn tail(text: &str) -> &str {
    let tail = &text[text.floor_char_boundary(text.len() - TAIL_BYTES)..];
    let starts_in_fence = tail.matches(FENCE).count() % 2 == 1;
    let boundary = if starts_in_fence { FENCE } else { "\n" };
    tail.split_once(boundary).map_or(tail, |(_, rest)| rest)
}

fn looks_pasted(line: &str) -> bool {
    let content = line.trim_start();
    let is_indented = !content.is_empty() && content.len() < line.len();
    let is_list_item = content.starts_with(['-', '*']);
    let marks = line.chars().filter(|c| "{}[]<>=;|\\$".contains(*c)).count();
    let has_columns = line.trim().contains("   ");
    (is_indented && !is_list_item) || (marks > 2 && !line.contains("://")) || has_columns
}

/// Whether a text names a source file, a path in the project or something in a program.
pub fn names_code(text: &str) -> bool {
    text.split_whitespace().any(is_name_in_code)
}

/// `parse()`, `parseAddress`, `src/cart` or `cart.ts`, but not `Next.js` or a link.
fn is_name_in_code(piece: &str) -> bool {
    if piece.contains("://") {
        return false;
    }
    let name = piece.trim_matches(|c: char| !c.is_alphanumeric());
    let is_camel_case = name.len() > 6
        && name.starts_with(char::is_lowercase)
        && name.contains(char::is_uppercase)
        && name.chars().all(|letter| letter.is_ascii_alphanumeric());
    let is_framework = name.starts_with(char::is_uppercase) && name.ends_with(".js");
    let is_file = name.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending));
    piece.contains("()")
        || is_camel_case
        || SOURCE_FOLDERS.iter().any(|folder| name.starts_with(folder))
        || (is_file && !is_framework)
}
