# Completion of dgemm_bench for fish. The program itself knows its commands and flags.
function __dgemm_bench_complete
    set -l words (commandline -opc)
    set -l begun (commandline -ct)
    set -l lines ($words[1] --complete $words[2..] "$begun" 2>/dev/null)
    switch "$lines[1]"
        case :files
            __fish_complete_path "$begun"
        case :programs
            __fish_complete_command
        case '*'
            string join \n -- $lines
    end
end
complete -c dgemm_bench -f -a '(__dgemm_bench_complete)'
