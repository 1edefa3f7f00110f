//! Adds what the plugin reports to a project's record.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::day::{Day, History, LONGEST_NAME, MOST_TOOLS, Results};
use super::{Current, MainRequest, Trouble, Usage, files, today};
use crate::base::env::Env;
use crate::base::maps::HashSet;

/// Past this, a count is given up, so that a process which hangs with the lock holds up no turn.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SeenRequest {
    chars_saved: i64,
    /// Absent for a subagent's request.
    main: Option<MainRequest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// The one that the user started.
    session: String,
    /// As the tool's name spells it.
    server: String,
    /// The name that OpenCode shows.
    tool: String,
    /// The length of the result.
    chars: u64,
    is_main: bool,
}

pub struct Recorder {
    file: PathBuf,
    /// Each session that is counted, alone and with each tool that it has called.
    seen: HashSet<(String, Option<String>)>,
}

impl Recorder {
    pub fn new(env: &Env) -> Self {
        Self { file: files::of_project(env), seen: HashSet::default() }
    }

    pub fn count_session(&mut self, session: String) -> io::Result<()> {
        let is_new = self.seen.insert((session, None));
        self.update(|current| count_if(is_new, &mut current.usage.sessions))
    }

    pub fn count_request(&self, request: SeenRequest) -> io::Result<()> {
        self.update(|current| {
            self.today_in(current).add_requests(1, request.chars_saved);
            if let Some(main) = request.main {
                current.main_request = main;
            }
            current.trouble.take_if(|trouble| *trouble == Trouble::DidNotLoad);
        })
    }

    pub fn count_call(&mut self, call: Call) -> io::Result<()> {
        let is_new_session = self.seen.insert((call.session.clone(), None));
        let is_first_in_session = self.seen.insert((call.session, Some(call.tool.clone())));
        let tool = call.tool.strip_prefix(&format!("{}_", call.server)).unwrap_or(&call.tool);
        let main_chars = if call.is_main { call.chars } else { 0 };
        let results = Results { calls: 1, chars: call.chars, main_chars };
        self.update(|current| {
            count_if(is_new_session, &mut current.usage.sessions);
            count_in(&mut current.usage, &call.tool, is_first_in_session);
            self.today_in(current).add_results(shortened(&call.server), shortened(tool), results);
        })
    }

    /// `None` says that all is well again.
    pub fn note_trouble(&self, trouble: Option<Trouble>) -> io::Result<()> {
        if Current::read(&self.file).trouble == trouble {
            return Ok(());
        }
        self.update(|current| current.trouble = trouble)
    }

    /// Our server has started, with or without the plugin. A plugin that loads and then gives up
    /// looks like none to the server, so what the plugin itself has noted stands.
    pub fn note_start(&self, has_plugin: bool) -> io::Result<()> {
        match (Current::read(&self.file).trouble, has_plugin) {
            (Some(Trouble::DidNotLoad), true) => self.note_trouble(None),
            (None | Some(Trouble::CannotHide), false) => {
                self.note_trouble(Some(Trouble::DidNotLoad))
            }
            _ => Ok(()),
        }
    }

    /// On a new day, the last one moves to the history. That sets the day and does not add to it,
    /// so a run that is cut short between the two files counts nothing twice.
    fn today_in<'a>(&self, current: &'a mut Current) -> &'a mut Day {
        let today = today();
        let latest = match current.latest.take() {
            Some((date, day)) if date == today => day,
            other_day => {
                let file = files::history_beside(&self.file);
                let mut history: History = files::read(&file);
                // The clock can go back, as on a flight to the west.
                let day = history.days.get(&today).cloned().unwrap_or_default();
                if other_day.is_some() {
                    history.days.extend(other_day);
                    history.shrink_to_limit();
                    let _ = files::write(&file, &history);
                }
                day
            }
        };
        &mut current.latest.insert((today, latest)).1
    }

    /// Several OpenCodes may run in one project, so each change is made under a lock.
    fn update(&self, change: impl FnOnce(&mut Current)) -> io::Result<()> {
        let _lock = self.lock()?;
        let mut current = Current::read(&self.file);
        change(&mut current);
        files::write(&self.file, &current)
    }

    fn lock(&self) -> io::Result<File> {
        let path = self.file.with_file_name(files::LOCK);
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let lock = File::create(path)?;
        let started = Instant::now();
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) if started.elapsed() < LONGEST_WAIT => {
                    std::thread::sleep(Duration::from_micros(200));
                }
                outcome => return outcome.map(|()| lock).map_err(io::Error::from),
            }
        }
    }
}

fn count_in(usage: &mut Usage, tool: &str, is_first_in_session: bool) {
    let has_room = usage.tools.len() < MOST_TOOLS && tool.len() <= 2 * LONGEST_NAME;
    if has_room || usage.tools.contains_key(tool) {
        let counts = usage.tools.entry(tool.to_owned()).or_default();
        counts.calls = counts.calls.saturating_add(1);
        count_if(is_first_in_session, &mut counts.sessions);
    }
}

/// A damaged file may hold any number.
fn count_if(is_new: bool, count: &mut usize) {
    *count = count.saturating_add(is_new.into());
}

fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(LONGEST_NAME)]
}
