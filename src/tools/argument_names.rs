//! The names that models know from other servers' tools, and what each is called here.

/// Usual names, and the arguments that they may stand for. The first that a tool has is the one.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("cmd commands script code shell_command command_line", "command program"),
    ("command executable app application app_name name", "program shell_name"),
    ("workdir working_dir working_directory work_dir dir directory folder path dir_path \
      directory_path root project project_path workspace", "cwd path"),
    ("cwd file file_path filename file_name target_file absolute_path relative_path source src \
      from source_path old_path", "path"),
    ("files file_paths filenames paths", "paths path"),
    ("destination dest dst target new_path destination_path new_name", "to save_to"),
    ("timeout timeout_ms timeout_seconds timeout_sec yield_time_ms wait wait_for_seconds \
      duration", "wait_ms timeout_ms ms"),
    ("job_id job pid process_id session_id task_id bash_id shell_id command_id",
        "id turn_ids shell_name"),
    ("id ids turn_id change_id", "turn_ids change"),
    ("session shell terminal", "shell_name"),
    ("run_in_background is_background detach async", "background"),
    ("dangerously_disable_sandbox with_escalated_permissions sandbox_permissions", "unsandboxed"),
    ("wait_for", "until"),
    ("pattern regex query search search_term search_text filter grep q", "query find until"),
    ("max_output_tokens max_output_bytes max_output max_length max_chars max_tokens", "max_bytes"),
    ("old_string old_str old search find", "old_text"),
    ("new_string new_str new replace replacement", "new_text"),
    ("all global expected_replacements", "replace_all"),
    ("contents text file_text data body content", "content body text query"),
    ("input chars stdin diff patch_text content", "patch text"),
    ("json payload", "body"),
    ("line start from_line line_start view_range", "start_line offset"),
    ("start_index cursor", "offset"),
    ("limit length count num_lines line_count max_lines end_line", "lines limit max_bytes"),
    ("head_limit max_results max_matches max_entries max_count", "limit"),
    ("include includes file_pattern include_pattern include_globs globs type", "glob"),
    ("i case_insensitive case_sensitive", "ignore_case"),
    ("a b c context_lines", "context"),
    ("is_regex use_regex", "regex"),
    ("output_mode search_type", "mode"),
    ("max_depth recursive", "depth"),
    ("no_ignore", "include_ignored"),
    ("operation op type", "action"),
    ("force", "overwrite"),
    ("uri link href address", "url"),
    ("skill skill_name", "name"),
    ("actions steps", "steps actions"),
    ("selector element uid", "ref"),
    ("tab_id page_id", "tab"),
    ("window_id title", "window"),
    ("arguments argv", "args"),
    ("key", "keys text"),
    ("note message", "text prompt"),
    ("tool_name", "tool"),
    ("server_name", "server"),
    ("args params input", "arguments"),
];

/// The argument among `expected` that `written` usually stands for.
pub fn usual_meaning<'a>(written: &str, expected: &[&'a str]) -> Option<&'a str> {
    let written = letters(written);
    let is_written = |name: &str| letters(name) == written;
    if let Some(same) = expected.iter().copied().find(|name| is_written(name)) {
        return Some(same);
    }
    SYNONYMS
        .iter()
        .filter(|(usual, _)| usual.split(' ').any(is_written))
        .flat_map(|(_, meanings)| meanings.split(' '))
        .find_map(|meaning| expected.iter().copied().find(|name| *name == meaning))
}

/// One spelling for `filePath`, `file_path` and `--file-path`.
fn letters(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_means_what_the_tool_has() {
        for (written, expected, meaning) in [
            ("workdir", "command cwd", Some("cwd")),
            ("workdir", "query path", Some("path")),
            ("filePath", "path paths", Some("path")),
            ("waitMs", "id wait_ms", Some("wait_ms")),
            ("pattern", "id until find", Some("find")),
            ("search", "path old_text new_text", Some("old_text")),
            ("-i", "query ignore_case", Some("ignore_case")),
            ("timeout", "command cwd", None),
        ] {
            let expected: Vec<&str> = expected.split(' ').collect();
            assert_eq!(usual_meaning(written, &expected), meaning, "{written}");
        }
    }
}
