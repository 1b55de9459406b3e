# shellcheck shell=sh disable=SC2154
# Starts the repository's hook of the same name. A line above this sets longarm_shims.
unset GIT_COMMON_DIR
GIT_CONFIG_PARAMETERS=${GIT_CONFIG_PARAMETERS%\'core.hooksPath*}
[ -n "$GIT_CONFIG_PARAMETERS" ] || unset GIT_CONFIG_PARAMETERS
# In a submodule this is another hook, or none.
longarm_hook=$(git rev-parse --git-path "hooks/${0##*/}") || exit
[ -x "$longarm_hook" ] || exit 0
PATH=$longarm_shims:$PATH
case $longarm_hook in
/*) exec "$longarm_hook" "$@" ;;
*) exec "./$longarm_hook" "$@" ;;
esac
