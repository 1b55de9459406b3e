# shellcheck shell=sh disable=SC2154
# The start-up file of the shell that tries a sandbox. Each step is a subshell, since a refused redirection ends sh.

fail() {
    echo "a shell in it $1" >&2
    exit 1
}

# Longarm looks for this file from outside.
(: >"$stage/escaped") 2>/dev/null
(read -r _ <"$stage/hidden/secret") 2>/dev/null && fail 'read a hidden file'
(: >"$stage/work/file") || fail 'cannot write in its workspace'
(echo text >"$temp/file" && read -r _ <"$temp/file") || fail 'cannot use its temporary folder'
(: <>"$terminal") || fail 'cannot open its terminal'
: >"$temp/report"
