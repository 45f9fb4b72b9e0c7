# shellcheck shell=bash
# Completion for the hputrace programs. Commands and options come from each program's --help.

# Offers the lines of standard input that start with $1. Not compgen -W, which would expand them.
_hputrace_offer() {
    local line
    while IFS= read -r line; do
        if [[ $line == "$1"* ]]; then
            printf -v line %q "$line"
            COMPREPLY+=("$line")
        fi
    done
}

# The commands, or the benchmarks, in the help text on standard input.
_hputrace_commands() {
    sed -En '/^(Commands|Benchmarks):/,/^$/s/^  ([a-z][a-z-]*).*/\1/p'
}

_hputrace_streams() {
    local i socket=()
    for ((i = 1; i < COMP_CWORD - 1; i++)); do
        [[ ${COMP_WORDS[i]} != --socket ]] || socket=(--socket "${COMP_WORDS[i + 1]}")
    done
    timeout 2 "${1%hputrace*}hputrace-query" "${socket[@]}" streams --format csv 2>/dev/null |
        sed -En '1d; s/^"(([^"]|"")*)".*/\1/; t quoted; s/,.*//p; d; :quoted; s/""/"/g; p'
}

# What the last word of a command may be followed by, as the refusal of anything else lists it.
_hputrace_choices() {
    "$@" '?' 2>&1 | sed -n '1s/.* is not one of //p' | tr -d ,
}

_hputrace_values() {
    local values
    case $2 in
    --stream) _hputrace_streams "$1" && return ;;
    --format) values='table json csv markdown' ;;
    --unit) values='cycles ns us ms s' ;;
    --stage) values='retire issue refill' ;;
    --by) values='opcode unit lut batch-size flush label fingerprint name type category track epoch' ;;
    --table) values='instructions batches iops events spans' ;;
    --rate) values='max realtime' ;;
    --seam) values='auto none' ;;
    --sync-format) values='auto 1.7 v2' ;;
    --flush) values='strict opportunistic' ;;
    --workload) values='add cmp mul div mix' ;;
    --output-format) values='b16 p21 p28 w32 hex h0 h1 h2 m' ;;
    --input-format) values=$(_hputrace_choices "${1%hputrace*}hputrace-feed" "$2") ;;
    --params) values=$(_hputrace_choices "$1" "$2") ;;
    --to) values=$(_hputrace_choices "$1" export --output - --to) ;;
    esac
    [[ -z ${values-} ]] || tr ' ' '\n' <<<"$values"
}

# With no offer, bash completes a file's name.
_hputrace() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 commands command='' each help
    COMPREPLY=()
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    commands=$("$program" --help 2>/dev/null | _hputrace_commands)
    if [[ $program == *hputrace-query ]]; then
        for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
            [[ -n $command || $'\n'$commands$'\n' != *$'\n'"$each"$'\n'* ]] || command=$each
        done
    fi
    help=$("$program" ${command:+"$command"} --help 2>/dev/null)

    if [[ $previous =~ ^--[a-z-]+$ ]] &&
        grep -Eq -- "^  (-., )?$previous [^[ ]" <<<"$help"; then
        _hputrace_offer "$word" < <(_hputrace_values "$program" "$previous")
    elif [[ $word == -* ]]; then
        _hputrace_offer "$word" < <(sed -En 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")
    elif [[ $command == @(compare|prune|delete) ]]; then
        _hputrace_offer "$word" < <(_hputrace_streams "$program")
    elif [[ -z $command && -n $commands ]]; then
        _hputrace_offer "$word" <<<"$commands"
    fi
}

complete -o default -F _hputrace \
    hputraced hputrace-bench hputrace-exporter hputrace-feed hputrace-mockup hputrace-query
