# shellcheck shell=bash
# Completion for roicastd and roicastctl. It takes the words from the program's --help.

# _roicast_commands HELP [COMMAND]: the commands, or the words that may follow one.
_roicast_commands() {
    if [[ -z ${2-} ]]; then
        sed -n 's/^  \([a-z]\+\) .*/\1/p' <<< "$1" | sort -u
    else
        sed -n 's/^  \([a-z]\+\) \([a-z|]\+\) .*/\1 \2/p' <<< "$1" |
            awk -v command="$2" '$1 == command { gsub(/\|/, " ", $2); print $2 }'
    fi
}

_roicast() {
    local current=$2 help options words=() choices='' value='' word
    COMPREPLY=()
    help=$("${1/#\~\//$HOME/}" --help 2> /dev/null) || return 0
    # Lines such as "-c --config FILE".
    options=$(sed -n 's/^  \(\(-.\),\|   \) \(--[a-z-]\+\( [A-Z][^ ]*\)\?\).*/\2 \3/p' <<< "$help")

    # bash splits a word at : and =, so the words are taken from the line.
    local line=${COMP_LINE:0:COMP_POINT} before
    read -ra before <<< "${line% *}"
    for word in "${before[@]:1}"; do
        if [[ -n $value ]]; then
            value=''
        elif [[ $word == -* ]]; then
            value=$(awk -v word="$word" 'NF > 1 && $NF !~ /^-/ && ($1 == word || $2 == word) { print $NF }' <<< "$options")
        else
            words+=("$word")
        fi
    done
    word=${line##* }
    [[ $word != --*=* ]] ||
        value=$(awk -v word="${word%%=*}" '$1 == word || $2 == word { print $NF }' <<< "$options")

    if [[ $value == FILE ]]; then
        return 0 # With no match, bash completes file names.
    elif [[ -n $value ]]; then
        choices=''
    elif [[ $current == -* ]]; then
        choices=$(grep -o -- '--[a-z-]*' <<< "$options")
    elif ((${#words[@]} == 1)) && grep -qE "^  ${words[0]//[^a-z]/} (FILE|\[ADDRESS\])" <<< "$help"; then
        return 0
    elif ((${#words[@]} < 2)); then
        choices=$(_roicast_commands "$help" "${words[@]}")
    fi
    compopt +o default 2> /dev/null
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _roicast roicastd roicastctl
