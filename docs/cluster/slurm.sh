#!/usr/bin/env bash
# Runs a moeval command as a Slurm job array, and then merges its shards.
#
#     slurm.sh SHARDS FOLDER COMMAND [FLAG...]
#
# Every node must see FOLDER, the models, the data and moeval itself, which is $MOEVAL or on the PATH.
# Run the same line again after a failure: finished shards are passed over, and the others resume.
#
# Each shard, and the merge, gets what these lines ask for. sbatch's own variables, such as SBATCH_PARTITION,
# SBATCH_TIMELIMIT and SBATCH_MEM_PER_NODE, take their place. --exclusive grants a node's cores but not its memory,
# all of which --mem=0 asks for.
#SBATCH --ntasks=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

finished() { [ -f "$1/result.json" ] && [ ! -d "$1/moeval-progress" ]; }

# given FLAG WORD...: whether the words set that flag.
given() {
	local word
	for word in "${@:2}"; do
		[ "${word%%=*}" = "$1" ] && return
	done
	return 1
}

case ${1:-} in
--as-shard)
	moeval=$2 shards=$3 out=$4/shard-$SLURM_ARRAY_TASK_ID command=$5
	shift 5
	finished "$out" && exit
	# Not every cluster shows its limits in a cgroup. A flag takes one value, so the user's own take their place.
	limits=()
	given --threads "$@" || limits+=(--threads "$SLURM_CPUS_ON_NODE")
	if [ "${SLURM_MEM_PER_NODE:-0}" -gt 0 ] && ! given --memory "$@"; then
		limits+=(--memory "$((SLURM_MEM_PER_NODE * 3 / 4))M")
	fi
	exec "$moeval" "$command" ${limits[@]+"${limits[@]}"} "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$out"
	;;
--as-merge)
	exec "$2" merge "$3"/shard-* --out "$3/merged" "${@:4}"
	;;
esac

if [ $# -lt 3 ] || ! [[ $1 =~ ^[1-9][0-9]*$ ]]; then
	echo "usage: $0 SHARDS FOLDER COMMAND [FLAG...]" >&2
	exit 2
fi
shards=$1 folder=$2
shift 2
moeval=$(command -v "${MOEVAL:-moeval}") || { echo "moeval is not on the PATH: set MOEVAL" >&2; exit 1; }

# Where SBATCH_EXPORT holds the environment back from jobs, they still get the variables that moeval reads. Without
# those they could use another cache or Hub, or have no key. Only the names stand on sbatch's command line.
exports=${SBATCH_EXPORT:-ALL}
if ! [[ ,$exports, =~ ,(ALL|all), ]]; then
	[[ $exports =~ ^(NONE|NIL|none|nil)$ ]] && exports=PATH || exports+=,PATH
	for name in $(compgen -e); do
		case $name in
		HF_* | HUGGING* | MOEVAL_* | OPENAI_* | TRANSFORMERS_OFFLINE | HOME | XDG_CACHE_HOME | SSL_CERT_* | \
			*_PROXY | *_proxy) exports+=,$name ;;
		esac
	done
fi

if finished "$folder/merged"; then
	echo "$folder/merged already holds a result, so nothing is submitted: for other models or data, choose another folder" >&2
	exit 1
fi

# Gates go to the merge. A shard that is passed over is not checked, so the folder is tied to one command,
# apart from the flags that change no figure.
flags=() gates=() asked=$shards
while [ $# -gt 0 ]; do
	case $1 in
	--fail-if) gates+=("$1" "${2-}") && shift ;;
	--fail-if=*) gates+=("$1") ;;
	--memory | --threads) flags+=("$1" "${2-}") && shift ;;
	--memory=* | --threads=*) flags+=("$1") ;;
	*) flags+=("$1") asked+=$(printf ' %q' "$1") ;;
	esac
	shift
done
mkdir -p "$folder/logs"
if [ -f "$folder/command" ] && [ "$(cat "$folder/command")" != "$asked" ]; then
	echo "$folder holds the shards of another command: choose another folder" >&2
	exit 1
fi
echo "$asked" >"$folder/command"

logs=${folder//%/%%}/logs
array=$(sbatch --parsable --job-name=moeval --array="0-$((shards - 1))" --output="$logs/shard-%a.log" \
	--export="$exports" "$0" --as-shard "$moeval" "$shards" "$folder" "${flags[@]}")
merge=$(sbatch --parsable --job-name=moeval-merge --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes \
	--output="$logs/merge.log" --export="$exports" "$0" --as-merge "$moeval" "$folder" ${gates[@]+"${gates[@]}"})
echo "The shards are job ${array%%;*}, and their merge job ${merge%%;*}. The result will be in $folder/merged."
