//! The entries under `[tools]` that name another MCP server's tool, as "server/tool" or "server/*".

use super::{Effect, Permission, Policy, RuleAction};
use crate::config::is_endpoint_name;

/// Whether a key under `[tools]` is such an entry. The server need not exist yet.
pub fn is_server_rule(key: &str) -> bool {
    key.split_once('/').is_some_and(|(server, tool)| {
        let is_one_or_all = tool == "*" || !(tool.is_empty() || tool.contains('*'));
        is_endpoint_name(server) && is_one_or_all
    })
}

/// The narrowest entry for the server's tool that these effects call: its name and its action.
pub fn find<'a>(policy: &'a Policy, effects: &[Effect]) -> Option<(&'a str, RuleAction)> {
    let tool = called_tool(effects)?;
    let (server, _) = tool.split_once('/')?;
    let own = policy.tools.get_key_value(tool);
    let (name, action) = own.or_else(|| policy.tools.get_key_value(&format!("{server}/*")))?;
    Some((name.as_str(), *action))
}

/// What a standing approval of the call as such covers. For `mcp_call` that is one server's tool.
pub fn permission_for_call(tool: &str, effects: &[Effect]) -> Permission {
    match called_tool(effects) {
        Some(called) => Permission::ServerTool(called.to_owned()),
        None => Permission::Tool(tool.to_owned()),
    }
}

fn called_tool(effects: &[Effect]) -> Option<&str> {
    effects.iter().find_map(|effect| match effect {
        Effect::CallServer(tool) => Some(tool.as_str()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_tools_own_rule_beats_its_servers() {
        let source = "[tools]\n'db/*' = 'deny'\n'db/query' = 'allow'";
        let policy = Policy::parse(source, Path::new("own"), &[]).unwrap();
        let rule = |tool: &str| find(&policy, &[Effect::CallServer(tool.to_owned())]);
        assert_eq!(rule("db/query"), Some(("db/query", RuleAction::Allow)));
        assert_eq!(rule("db/drop"), Some(("db/*", RuleAction::Deny)));
        assert_eq!(rule("other/query"), None);
    }

    #[test]
    fn a_pattern_that_would_match_nothing_is_no_rule() {
        for key in ["db/drop_*", "*/query", "db/", "/query"] {
            assert!(!is_server_rule(key), "{key}");
        }
    }
}
