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
    sed -En '/^(Commands.*|Benchmarks):/,/^$/s/^  ([a-z][a-z-]*).*/\1/p'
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

# The values in an option's line of help: its argument a|b|N, or a text that ends "a, b or c".
_hputrace_listed() {
    sed -En -e 's/ \(default\)//' -e 's/^  (-., )?[^ ]+ ([^ ]+\|[^ ]+) .*/\2/p' \
        -e 's/.*(  |: )(([a-z0-9-]+, )*[a-z0-9-]+) or ([a-z0-9-]+)$/\2 \4/p' |
        tr -s '|, ' '\n' | grep -v '[A-Z]'
}

# Takes the program, the option and its line of help.
_hputrace_values() {
    local values
    case $2 in
    --stream) _hputrace_streams "$1" && return ;;
    --rate) values='max realtime' ;;
    --flush) values='strict opportunistic' ;;
    --workload) values='add cmp mul div mix' ;;
    --output-format) values='b16 p21 p28 w32 hex h0 h1 h2 m' ;;
    --input-format) values=$(_hputrace_choices "${1%hputrace*}hputrace-feed" "$2") ;;
    --params) values=$(_hputrace_choices "$1" "$2") ;;
    --to) values=$(_hputrace_choices "$1" export --output - --to) ;;
    *) values=$(_hputrace_listed <<<"$3") ;;
    esac
    [[ -z ${values-} ]] || tr ' ' '\n' <<<"$values"
}

# With no offer, bash completes a file's name.
_hputrace() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 commands command='' each help line
    COMPREPLY=()
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    commands=$("$program" --help 2>/dev/null | _hputrace_commands)
    if [[ $program == *hputrace-@(query|tune) ]]; then
        for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
            [[ -n $command || $'\n'$commands$'\n' != *$'\n'"$each"$'\n'* ]] || command=$each
        done
    fi
    help=$("$program" ${command:+"$command"} --help 2>/dev/null)
    # Options may come before the command, and then those of any command will do.
    if [[ $program == *hputrace-query && -z $command && ($word == -* || $previous == -*) ]]; then
        help=$(for each in $commands; do "$program" "$each" --help; done |
            awk '/^  -/ && !seen[$1]++')
    fi

    if [[ $previous =~ ^--[a-z-]+$ ]] &&
        line=$(grep -m1 -E -- "^  (-., )?$previous [^[ ]" <<<"$help"); then
        _hputrace_offer "$word" < <(_hputrace_values "$program" "$previous" "$line")
    elif [[ $word == -* ]]; then
        _hputrace_offer "$word" < <(sed -En 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")
    elif [[ -n $command && ${help%%$'\n'*} == *STREAM* ]]; then
        _hputrace_offer "$word" < <(_hputrace_streams "$program")
    elif [[ -z $command && -n $commands ]]; then
        _hputrace_offer "$word" <<<"$commands"
    fi
}

complete -o default -F _hputrace \
    hputraced hputrace-bench hputrace-exporter hputrace-feed hputrace-mockup hputrace-query \
    hputrace-tune
