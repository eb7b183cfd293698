# Usage: sh -c TEXT sh SCRATCH FOLDER MOST COMMAND...
# A line of input says that SCRATCH has new files KEY.c. Up to MOST of them become one library, which
# goes to FOLDER under each KEY. Then those files are removed, built or not, and a line is printed.
# Input ends with the process that asks, however that ends, so there is nothing for it to do at exit.

scratch=$1 folder=$2 most=$3
shift 3
PATH=$PATH:/usr/bin:/bin:/sbin
umask 077
trap '' PIPE HUP
nice=$(command -v nice)

build() {
    keys= count=0
    for file in "$scratch"/*.c; do
        [ -f "$file" ] && [ $count -lt "$most" ] || break
        key=${file##*/}
        keys="$keys ${key%.c}" count=$((count + 1))
        set -- "$@" "$file"
    done
    [ -n "$keys" ] || return 1
    TMPDIR=$scratch ${nice:+"$nice"} "$@" -x none -o "$scratch/built" -lm -pthread </dev/null >&2 &&
        sum=$(sha256sum <"$scratch/built" || shasum -a 256 <"$scratch/built") || sum=
    for key in $keys; do
        # Renaming is atomic, so nobody loads a part of a file.
        [ -n "$sum" ] && cp "$scratch/built" "$scratch/copy" &&
            printf %s "${sum%% *}" >"$scratch/sum" &&
            mv -f "$scratch/copy" "$folder/$key.so" && mv -f "$scratch/sum" "$folder/$key.sha256"
        rm -f "$scratch/$key.c" || return 1
    done
}

# The shell that was started ends at once, so the builder is no child of the process that asks.
exec 3<&0
{
    while read -r line; do
        while build "$@"; do echo; done
        echo
    done
    rm -rf "$scratch"
} <&3 3<&- &
