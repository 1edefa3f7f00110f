//! Where a server's tools end up, and why.

use std::fmt;

use crate::receipt::Mode;

#[derive(Clone, Debug)]
pub struct Placement {
    pub server: String,
    /// The mode that it has, which is `subagent` if it cannot take the one asked for.
    pub mode: Mode,
    /// The mode asked for, and why it cannot have it.
    pub refused_mode: Option<(Mode, String)>,
    pub carrier: Carrier,
    /// Our subagent that has its tools: the carrier, or one that stays because the user edited it.
    pub subagent: Option<String>,
    pub hidden_from: Vec<String>,
    /// The agents that may not call its subagent, since that would give them more.
    pub barred: Vec<String>,
    /// The agents that would otherwise have it hidden.
    pub kept_by: Vec<(String, Reason)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Carrier {
    Generated(String),
    /// A subagent of the user's.
    Existing(String),
    Proxy,
    /// Its tools stay where they are.
    Nobody(Reason),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    DirectMode,
    AlreadyDenied,
    SubagentDeleted,
    CannotDelegate,
    OtherRights,
    MirroredAllow,
    PrimaryOnly,
    NeedsToolNames,
    SharedNames,
    /// The agent's own rules win over any that we may write.
    RulesWin,
    OutOfReach,
    Overridden,
    OptedIn,
    Command(String),
    OnlyWayFor(String),
    CannotBar(String),
    WouldChangeRights(String),
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let text = match self {
            Self::DirectMode => "it is in direct mode",
            Self::AlreadyDenied => "your rules already deny it",
            Self::SubagentDeleted => {
                "you deleted its subagent; `mcp-triage mode SERVER subagent` brings it back"
            }
            Self::CannotDelegate => "the agent may not call its subagent",
            Self::OtherRights => "the agent's rights differ from the subagent's",
            Self::PrimaryOnly => {
                "`primary_tools` or `subagent_depth` keeps its tools from subagents"
            }
            Self::MirroredAllow => {
                "its subagent has the default agent's own allow, which would beat a deny that you add later"
            }
            Self::NeedsToolNames => {
                "its tool names overlap with others, so it must be listed first; run `mcp-triage enable` when it can be reached"
            }
            Self::SharedNames => {
                "one of its tools has the same name as another tool; rename a server"
            }
            Self::RulesWin => "the agent's own rules override any disable that can be written here",
            Self::OutOfReach => "the agent is defined in a file that this scope may not edit",
            Self::Overridden => "you changed its disable",
            Self::OptedIn => "the agent's rules allow it by name",
            Self::Command(name) => &format!("/{name} uses it as a subtask, which cannot delegate"),
            Self::OnlyWayFor(agent) => &format!("{agent} has no other way to it"),
            Self::CannotBar(agent) => {
                &format!("{agent} has fewer rights on it and cannot be barred from a subagent here")
            }
            Self::WouldChangeRights(agent) => {
                &format!("moving it would change the rights of {agent}")
            }
        };
        formatter.write_str(text)
    }
}
