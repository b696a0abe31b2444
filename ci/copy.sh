# shellcheck shell=bash
# A copy of the tree to plant faults in, under $work. ci/bugs and ci/mutants source this.

copy=${work:?}/tree

fail() {
    echo "ci/${0##*/}: $*" >&2
    exit 2
}

# Git on the copy, with an index of its own.
copy_git() {
    GIT_INDEX_FILE=$work/copy.index git -C "$copy" --git-dir="$git_dir" --work-tree="$copy" "$@"
}

# Rewrites only the files that differ, so that cargo rebuilds only their crates.
restore_copy() {
    copy_git read-tree --reset -u "$tree"
}

# Copies the tree as it is now, committed or not. Verdicts in $results hold for as long as it stays the same.
take_copy() {
    mkdir -p "$copy"
    exec 9>"$work/lock"
    flock --nonblock 9 || fail "another run is using $work"
    git_dir=$(git rev-parse --absolute-git-dir)
    rm -f "$work/source.index"
    GIT_INDEX_FILE=$work/source.index git add -- . ':!tests/bugs' ':!ci' ':!docs' ':!README.md'
    tree=$(GIT_INDEX_FILE=$work/source.index git write-tree)
    results=$work/results/${tree:0:12}
    mkdir -p "$results"
    restore_copy
}

# build_twin SUFFIX ARGUMENT...: as build.rs does, but in a folder where the other twin cannot make it stale.
build_twin() (
    local target=$copy/target/twin$1
    shift
    cd "$copy" && CARGO_ENCODED_RUSTFLAGS=-Cforce-frame-pointers=yes CARGO_PROFILE_TWIN_INCREMENTAL=true \
        cargo build --quiet --profile twin --target-dir "$target" "$@"
)
