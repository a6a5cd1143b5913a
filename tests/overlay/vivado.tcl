# A mock of Vivado. Each call is printed as one line of tab-separated words. A command or an option that
# is not listed here, and so has not been checked against Vivado's documentation, is an error.
#
#     tclsh vivado.tcl SCRIPT ?NAME VALUE ...?
#
# The pairs replace entries of `answers`.

array set answers {PROGRESS 100% STATS.WNS 0.4 STATS.WHS 0.02 boards store LOCAL_ROOT_DIR {/xhub/board store}}
array set answers [lrange $argv 1 end]

set commands {
    add_files {-norecurse}
    apply_bd_automation {-rule -config}
    assign_bd_address {-offset -range -target_address_space}
    connect_bd_intf_net {}
    connect_bd_net {}
    create_bd_cell {-type -vlnv -reference}
    create_bd_design {}
    create_project {-force -part}
    generate_target {}
    launch_runs {-to_step -jobs}
    save_bd_design {}
    set_property {-dict}
    update_compile_order {-fileset}
    validate_bd_design {}
    wait_on_run {}
}

proc record {command options args} {
    foreach word $args {
        if {[string match -* $word] && $word ni $options} {error "$command has no option $word"}
    }
    puts [join [list $command {*}$args] \t]
    if {$command eq "wait_on_run"} {
        foreach path {cuemem.runs/impl_1/cuemem_wrapper.bit cuemem.gen/sources_1/bd/cuemem/hw_handoff/cuemem.hwh} {
            file mkdir [file dirname $::project_directory/$path]
            close [open $::project_directory/$path w]
        }
    } elseif {$command eq "create_project"} {
        set ::project_directory [lindex $args 2]
    }
}

dict for {command options} $commands {interp alias {} $command {} record $command $options}
foreach getter {get_bd_addr_segs get_bd_addr_spaces get_bd_cells get_bd_intf_pins get_bd_pins get_files get_runs} {
    proc $getter {name} {return $name}
}
proc current_project {} {return project}
proc current_fileset {} {return sources_1}
proc make_wrapper {args} {return $::project_directory/cuemem_wrapper.v}
proc get_property {name object} {return $::answers($name)}

# `boards` says where the board files are: in the Store's directory, in the user's repository, or nowhere.
set parameters(board.repoPaths) /user/boards
proc get_param {name} {return $::parameters($name)}
proc set_param {name value} {set ::parameters($name) $value}
namespace eval xhub {proc get_xstores {name} {return $name}}
proc get_board_parts {args} {
    set directory [dict get [list store $::answers(LOCAL_ROOT_DIR) user /user/boards none {}] $::answers(boards)]
    if {$directory in $::parameters(board.repoPaths)} {return [string map {* 1.0} [lindex $args end]]}
}

source [lindex $argv 0]
