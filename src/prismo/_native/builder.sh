# Usage: sh -c TEXT sh SCRATCH CACHE COMMAND...
# A line of input says that SCRATCH has new files NUMBER-KEY.c. A few at a time become one library,
# SCRATCH/KEY.so, or else leave SCRATCH/KEY.log. Each KEY is then printed, and its library copied
# to CACHE, unless that is empty. Input ends with the process that asks, however that ends.

scratch=$1 cache=$2
shift 2
PATH=$PATH:/usr/bin:/bin:/sbin
umask 077
trap '' PIPE HUP
nice=$(command -v nice)

build() {
    names= count=0
    for file in "$scratch"/*.c; do
        # With more to a run of the compiler, the first of them would be late.
        [ -f "$file" ] && [ $count -lt 4 ] || break
        name=${file##*/}
        names="$names ${name%.c}" count=$((count + 1))
        set -- "$@" "$file"
    done
    [ -n "$names" ] || return 1
    if TMPDIR=$scratch ${nice:+"$nice"} "$@" -x none -o "$scratch/built" -lm -pthread \
        </dev/null >"$scratch/log" 2>&1; then
        made=built suffix=so
        sum=$(sha256sum <"$scratch/built" || shasum -a 256 <"$scratch/built")
    else
        echo "It ended with status $?." >>"$scratch/log"
        made=log suffix=log sum=
    fi
    for name in $names; do
        key=${name#*-}
        cp "$scratch/$made" "$scratch/$key.$suffix"
        rm "$scratch/$name.c" || return 1
        # Renaming is atomic, so nobody loads a part of a file.
        draft=$cache/${scratch##*/}.draft
        if [ -n "$cache" ] && [ -n "$sum" ]; then
            cp "$scratch/built" "$draft" && mv -f "$draft" "$cache/$key.so" &&
                printf %s "${sum%% *}" >"$cache/$key.sha256" || rm -f "$draft"
        fi
        echo "$key"
    done
}

# The shell that was started ends at once, so the builder is no child of the process that asks.
exec 3<&0
{
    while read -r line; do
        while build "$@"; do :; done
    done
    rm -rf "$scratch"
} <&3 3<&- &
