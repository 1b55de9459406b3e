# shellcheck shell=sh disable=SC2154
# The `git` of a sandboxed shell. Lines above this set longarm_program and longarm_scratch.

# The real git comes after this folder, so a wrapper in front that calls the next git is not run again.
longarm_rest=:$PATH:
longarm_rest=${longarm_rest#*:"$longarm_scratch"/git-bin:}
while :; do
    if [ -z "$longarm_rest" ]; then
        echo "git: command not found" >&2
        exit 127
    fi
    longarm_git=${longarm_rest%%:*}/git
    longarm_rest=${longarm_rest#*:}
    # Another shell's script has the signer beside it.
    if [ -f "$longarm_git" ] && [ -x "$longarm_git" ] && [ ! -e "${longarm_git%git}longarm-signer" ]; then
        break
    fi
done

longarm_is_value=
for longarm_word; do
    if [ -n "$longarm_is_value" ]; then
        longarm_is_value=
        continue
    fi
    case $longarm_word in
    -C | -c | --attr-source | --config-env | --git-dir | --namespace | --work-tree) longarm_is_value=1 ;;
    -*) ;;
    status | diff | log | show | grep | blame | describe | shortlog | reflog | rev-parse | rev-list | \
        ls-files | ls-tree | cat-file | for-each-ref | show-ref | symbolic-ref | merge-base | diff-tree | \
        diff-index | diff-files | check-ignore | check-attr | hash-object | write-tree | update-index | \
        init | gc | var | version | help) break ;;
    *) exec "$longarm_program" git --scratch "$longarm_scratch" --real "$longarm_git" -- "$@" ;;
    esac
done
exec "$longarm_git" "$@"
