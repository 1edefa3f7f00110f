//! Where a server's tools end up, and why.

use std::fmt;

use super::confinement::Confinement;
use crate::install::Mode;

#[derive(Clone, Debug)]
pub struct Placement {
    pub server: String,
    /// The mode that it has, which is `subagent` if it cannot take the one asked for.
    pub mode: Mode,
    /// The mode asked for, and why it cannot have it.
    pub refused_mode: Option<(Mode, String)>,
    pub holder: Holder,
    /// Our subagent that has its tools: the holder, or one that stays for other reasons.
    pub subagent: Option<String>,
    pub(super) confinement: Confinement,
    pub hidden_from: Vec<String>,
    /// The agents that may not call its subagent, since that would give them more.
    pub barred: Vec<String>,
    /// The agents that would otherwise have it hidden.
    pub kept_by: Vec<(String, Reason)>,
}

/// Who has the tools for the default agent.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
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
    DelegationAsks,
    AlsoSubagent,
    OtherRights,
    OtherVersion,
    StricterElsewhere,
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
    VaryingRule(String),
    CannotBar(String),
    WouldChangeRights(String),
}

impl Reason {
    /// The main agent would lose something by a subagent, whatever we wrote.
    pub fn rules_out_a_subagent(&self) -> bool {
        matches!(self, Self::CannotDelegate | Self::DelegationAsks | Self::PrimaryOnly)
    }

    /// No file can hide the tools from this agent, but the plugin can while it is the main one.
    pub fn is_lifted_by_plugin(&self) -> bool {
        matches!(self, Self::AlsoSubagent)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let text = match self {
            Self::DirectMode => "it is in direct mode",
            Self::AlreadyDenied => "your rules already deny it",
            Self::SubagentDeleted => {
                "you deleted its subagent; `mcp-triage mode SERVER subagent` brings it back"
            }
            Self::CannotDelegate => "your rules forbid delegating to its subagent",
            Self::DelegationAsks => {
                "calling its subagent would need an approval that its tools do not"
            }
            Self::AlsoSubagent => "other agents may call it, and as a subagent it cannot delegate",
            Self::StricterElsewhere => {
                "the agent is denied other tools that its subagent cannot be denied"
            }
            Self::OtherRights => "the agent's rights differ from the subagent's",
            Self::OtherVersion => {
                "the agent's rights would change on the other version of OpenCode"
            }
            Self::PrimaryOnly => {
                "`primary_tools` or `subagent_depth` keeps its tools from subagents"
            }
            Self::MirroredAllow => {
                "the default agent has rules of its own for these tools; move them to the top-level `permission`"
            }
            Self::NeedsToolNames => {
                "its tool names overlap with others, so it must be listed first; run `mcp-triage enable` when it can be reached"
            }
            Self::SharedNames => {
                "one of its tools has the same name as another tool; rename a server"
            }
            Self::RulesWin => "the agent's own rules let it back in, whatever is written here",
            Self::OutOfReach => "the agent is defined in a file that this install may not edit",
            Self::Overridden => "you changed the rule that hides it",
            Self::OptedIn => "the agent's rules allow it by name",
            Self::Command(name) => &format!("/{name} uses it as a subtask, which cannot delegate"),
            Self::OnlyWayFor(agent) => {
                &format!("{agent} reaches some of its tools only through that agent")
            }
            Self::VaryingRule(agent) => &format!(
                "a rule of {agent} on it comes from {{env:}} or {{file:}}, which a subagent could not follow"
            ),
            Self::CannotBar(agent) => &format!(
                "{agent} has fewer rights on it and cannot be kept from its subagent by this install"
            ),
            Self::WouldChangeRights(agent) => {
                &format!("moving it would change the rights of {agent}")
            }
        };
        formatter.write_str(text)
    }
}
