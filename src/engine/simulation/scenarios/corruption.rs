//! Situations in which Pulumi has corrupted its state, crashed or leaked a secret.

// Old copies and replacement chains.
scenarios! {
    an_old_copy_waits_for_the_dependents_that_still_use_it:
        "up" "a zone=1; b note=$a" => "ok [create a, create b] a-1 b-1",
        "up update:b=fails" "a zone=2; b note=$a" => "failed [create a, update b-1] a-1* a-2 b-1",
        "up --continue-on-error update:b=fails" "" => "failed [update b-1] a-1* a-2 b-1",
        "up" "" => "ok [delete a-1, update b-1] a-2 b-1";
    a_resource_with_an_old_copy_is_replaced_again:
        "up" "a zone=1" => "ok [create a] a-1",
        "up delete:a=fails" "a zone=2" => "failed [create a, delete a-1] a-1* a-2",
        "up" "a zone=2 fixed=1" => "ok [create a, delete a-1, delete a-2] a-3";
    a_cascade_stops_at_a_protected_dependent:
        "up" "a fixed=1; b zone=$a protect" => "ok [create a, create b] a-1 b-1",
        "up" "a fixed=2; b zone=$a protect" => "failed [] a-1 b-1";
    a_placeholder_is_not_deleted_again:
        "up" "a fixed=1; b zone=$a" => "ok [create a, create b] a-1 b-1",
        "up create:a=fails" "a fixed=2; b zone=$a" => "failed [create a, delete a-1, delete b-1] a-1! b-1!",
        "up" "" => "ok [create a, create b] a-2 b-2";
    a_delete_fails_in_the_middle_of_a_cascade:
        "up" "a fixed=1; b zone=$a; c zone=$b" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "up delete:b=fails" "a fixed=2; b zone=$a; c zone=$b" => "failed [delete b-1, delete c-1] a-1 b-1 c-1!",
        "up" "" => "ok [create a, create b, create c, delete a-1, delete b-1] a-2 b-2 c-2";
    a_delete_that_failed_in_a_cascade_is_not_tried_again_by_the_same_run:
        "up" "a fixed=1; b zone=$a" => "ok [create a, create b] a-1 b-1",
        "review --continue-on-error held=run delete:b=fails" "a fixed=2" => "failed [delete b-1] a-1 b-1";
    a_cascade_meets_dependencies_that_have_turned_round:
        "up" "a fixed=1; b zone=$a" => "ok [create a, create b] a-1 b-1",
        "up" "b zone=1; a fixed=2 note=$b" => "ok [create a, create b, delete a-1, delete b-1] a-2 b-2";
    two_cascades_share_a_dependent_and_its_provider:
        "up" "a fixed=1; b fixed=1; p is=provider region=$a; c provider=$p zone=$b" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "up" "a fixed=2; b fixed=2; p is=provider region=$a; c provider=$p zone=$b"
            => "ok [create a, create b, create c, delete a-1, delete b-1, delete c-1] a-2 b-2 c-2";
    a_replaced_container_takes_its_content_along:
        "up" "box zone=1; a deletedWith=$box" => "ok [create a, create box] a-1 box-1",
        "up create:a=fails" "box zone=2; a deletedWith=$box" => "failed [create a, create box] a-1 box-1* box-2",
        "up" "" => "ok [create a, delete a-1, delete box-1] a-2 box-2";
    content_stays_on_record_while_its_container_does:
        "up" "box; p is=provider region=$box; a provider=$p deletedWith=$box" => "ok [create a, create box] a-1 box-1",
        "destroy delete:box=fails" "" => "failed [delete box-1] a-1 box-1",
        "destroy" "" => "ok [delete box-1]";
    a_dependency_on_an_old_copy_holds_in_every_operation:
        "up" "a zone=1; b note=$a; c deletedWith=$a" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "up --target=a" "a zone=2; b note=$a; c deletedWith=$a" => "ok [create a] a-1* a-2 b-1 c-1",
        "refresh" "" => "ok [] a-1* a-2 b-1 c-1",
        "destroy" "" => "ok [delete a-1, delete a-2, delete b-1]";
}

// Aliases.
scenarios! {
    one_old_record_cannot_be_claimed_twice:
        "up" "a" => "ok [create a] a-1",
        "up" "a; b was=a dependsOn=$a" => "failed [] a-1",
        "up" "b was=a; a dependsOn=$b" => "failed [] a-1",
        "up" "b was=a" => "ok [] a-1";
    an_alias_that_has_done_its_work_does_nothing_more:
        "up" "a" => "ok [create a] a-1",
        "up" "b was=a" => "ok [] a-1",
        "up" "b was=a; a dependsOn=$b" => "ok [create a] a-1 a-2";
    parent_and_child_are_renamed_together:
        "up" "web is=component; web-disk parent=$web; x parent=$web" => "ok [create web-disk, create x] web-disk-1 x-1",
        "up" "site is=component module=v2 was=urn:pulumi:dev::sim::sim:index:Group::web; site-disk parent=$site; y was=x parent=$site"
            => "ok [] web-disk-1 x-1";
    a_rename_that_stopped_halfway_is_picked_up:
        "up" "web is=component; web-disk parent=$web" => "ok [create web-disk] web-disk-1",
        "up create:n=fails" "site is=component module=v2 was=urn:pulumi:dev::sim::sim:index:Group::web; n dependsOn=$site; site-disk parent=$site dependsOn=$n"
            => "failed [create n] web-disk-1",
        "up" "" => "ok [create n] n-1 web-disk-1";
    a_rename_reaches_records_that_are_left_alone:
        "up" "a; b note=$a; c parent=$a; d deletedWith=$a" => "ok [create a, create b, create c, create d] a-1 b-1 c-1 d-1",
        "up --target=z" "z was=a module=index; b note=$z; c parent=$z; d deletedWith=$z" => "ok [] a-1 b-1 c-1 d-1";
    an_import_under_a_new_name_does_not_delete_the_object:
        "up" "a import=outside size=0" => "ok [] outside",
        "up" "b import=outside size=0" => "ok [] outside";
    a_placeholder_moves_to_a_new_parent:
        "up" "a fixed=1" => "ok [create a] a-1",
        "up create:a=fails" "a fixed=2" => "failed [create a, delete a-1] a-1!",
        "refresh --run-program" "g is=component; a fixed=2 parent=$g was=a@" => "ok [] a-1!",
        "up" "" => "ok [create a] a-2";
}

// Targets.
scenarios! {
    a_targeted_destroy_meets_a_failure_and_an_old_copy:
        "up" "a zone=1; b; c note=$b" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "up delete:a=fails" "a zone=2; b; c note=$b" => "failed [create a, delete a-1] a-1* a-2 b-1 c-1",
        "destroy --target=b --target-dependents delete:c=fails" "" => "failed [delete c-1] a-1* a-2 b-1 c-1",
        "destroy --target=c" "" => "ok [delete c-1] a-1* a-2 b-1";
    an_untargeted_dependency_has_left_the_program:
        "up" "a; b note=$a; c" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "up --target=c" "b note=free; c size=2" => "ok [update c-1] a-1 b-1 c-1",
        "up --target=a" "" => "failed [] a-1 b-1 c-1";
    a_targeted_run_meets_a_new_provider_version:
        "up" "a; b" => "ok [create a, create b] a-1 b-1",
        "up --target=a" "a version=2 size=2; b version=2" => "ok [update a-1] a-1 b-1",
        "up --target=a --refresh" "a version=2 size=3; b version=2" => "ok [update a-1] a-1 b-1";
    an_unchanged_resource_comes_to_need_a_skipped_create:
        "up" "b; c" => "ok [create b, create c] b-1 c-1",
        "up --target=b" "a; b dependsOn=$a; c" => "failed [] b-1 c-1",
        "up --exclude=a" "a; b deletedWith=$a; c replaceWith=$a" => "ok [] b-1 c-1";
    a_parent_with_an_old_copy_stays_ahead_of_its_children:
        "up" "a zone=1; b parent=$a; c" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "up --target=a" "a zone=2; b parent=$a; c" => "ok [create a] a-1* a-2 b-1 c-1",
        "refresh" "" => "ok [] a-1* a-2 b-1 c-1",
        "up --target=c --refresh gone=a-2" "a zone=2; b parent=$a; c size=2" => "ok [update c-1] a-1* a-2 b-1 c-1";
    a_targeted_update_applies_its_new_inputs_after_a_preview:
        "up" "a; b note=$a" => "ok [create a, create b] a-1 b-1",
        "review --target=b --strict" "a size=2; b note=$a size=2" => "ok [update b-1] a-1 b-1";
}

// Failures.
scenarios! {
    what_a_failed_step_needs_is_not_deleted:
        "up" "a; b note=$a; old" => "ok [create a, create b, create old] a-1 b-1 old-1",
        "up --continue-on-error update:b=fails create:n=fails" "n; b note=free"
            => "failed [create n, delete old-1, update b-1] a-1 b-1";
    a_failed_provider_takes_its_resources_along:
        "up --continue-on-error create:a=fails" "a; p is=provider region=$a; b provider=$p; c" => "failed [create a, create c] c-1";
    what_is_declared_inside_an_apply_outlives_a_failure:
        "up" "a; b inside=$a" => "ok [create a, create b] a-1 b-1",
        "review --continue-on-error update:a=fails" "a size=2; b inside=$a" => "failed, held b [update a-1] a-1 b-1";
    without_a_review_only_its_stack_trace_tells_that_it_was:
        "up" "a; b inside=$a traced; old" => "ok [create a, create b, create old] a-1 b-1 old-1",
        "up --continue-on-error update:a=fails" "a size=2; b inside=$a traced" => "failed [delete old-1, update a-1] a-1 b-1";
    a_broken_replacement_does_not_cost_the_old_object:
        "up" "a zone=1" => "ok [create a] a-1",
        "up --continue-on-error create:a=partly" "a zone=2" => "failed [create a] a-1* a-2",
        "up" "" => "ok [delete a-1, update a-2] a-2";
    a_provider_that_dies_leaves_a_pending_create:
        "up create:a=dies" "a" => "failed [create a] a?",
        "refresh --import-pending-creates=a-9" "" => "failed [] a?",
        "refresh --target-urn=a --import-pending-creates=a-1" "" => "ok [] a-1";
    a_retry_finishes_a_partial_create_rather_than_repeating_it:
        "up create:a=partly" "a retry" => "ok [create a, update a-1] a-1";
}

// Refresh and destroy, with and without the program.
scenarios! {
    a_refresh_drops_every_kind_of_edge_to_what_is_gone:
        "up" "a; b note=$a replaceWith=$a; c deletedWith=$a; d parent=$a" => "ok [create a, create b, create c, create d] a-1 b-1 c-1 d-1",
        "refresh gone=a-1" "" => "ok [] b-1 c-1 d-1";
    a_refresh_passes_a_child_up_through_several_generations:
        "up" "a; b parent=$a; c parent=$b; d parent=$c note=$b" => "ok [create a, create b, create c, create d] a-1 b-1 c-1 d-1",
        "refresh gone=b-1 gone=c-1" "" => "ok [] a-1 d-1",
        "destroy --target=a" "" => "failed [] a-1 d-1";
    a_refresh_keeps_a_placeholder_and_what_depends_on_it:
        "up" "a fixed=1; b note=$a" => "ok [create a, create b] a-1 b-1",
        "up create:a=fails" "a fixed=2; b note=$a" => "failed [create a, delete a-1] a-1! b-1",
        "refresh" "" => "ok [] a-1! b-1",
        "refresh --run-program" "" => "ok [] a-1! b-1",
        "up --refresh" "" => "ok [create a, update b-1] a-2 b-1";
    a_refresh_with_the_program_creates_nothing:
        "up" "g is=component; a parent=$g; b" => "ok [create a, create b] a-1 b-1",
        "refresh --run-program" "n; p is=provider region=$n; h is=component; a parent=$h; b provider=$p" => "ok [] a-1 b-1",
        "refresh --run-program --target=a gone=a-1 gone=b-1" "g is=component; a parent=$g; b" => "ok [] b-1";
    a_destroy_with_the_program_meets_a_read_and_a_failure:
        "up" "r id=outside; a note=$r; b note=$a" => "ok [create a, create b] a-1 b-1 outside",
        "destroy --run-program delete:a=fails" "" => "failed [delete a-1, delete b-1] a-1 outside",
        "destroy --run-program --refresh" "" => "ok [delete a-1]";
    a_destroy_with_the_program_keeps_a_protected_resource_and_its_provider:
        "up" "p is=provider; a provider=$p protect; b" => "ok [create a, create b] a-1 b-1",
        "destroy --run-program" "" => "failed [delete b-1] a-1";
    a_destroy_with_the_program_follows_the_recorded_edges:
        "up" "p is=provider; a provider=$p; b note=$a" => "ok [create a, create b] a-1 b-1",
        "destroy --run-program" "q is=provider was=p account=2; b" => "ok [delete a-1, delete b-1]";
    a_targeted_destroy_with_the_program_meets_renames_and_new_parents:
        "up" "g is=component; p is=provider; a parent=$g provider=$p; b" => "ok [create a, create b] a-1 b-1",
        "destroy --run-program --target=a --target=n"
            "n is=component; g is=component parent=$n was=g@; p is=provider parent=$n was=p@; a parent=$g provider=$p; c was=b dependsOn=$n"
            => "failed [] a-1 b-1",
        "destroy --run-program --target=a" "" => "ok [delete a-1] b-1";
    delete_hooks_need_the_program:
        "up" "a deleteHook=fine; b note=$a" => "ok [create a, create b] a-1 b-1",
        "destroy" "" => "failed [] a-1 b-1",
        "destroy --target=b" "" => "ok [delete b-1] a-1",
        "destroy --run-program" "" => "ok [delete a-1]";
}

// Secrets. The cloud echoes passwords unmarked, quotes them in errors, and each has two lines.
scenarios! {
    secrets_stay_sealed_in_outputs_settings_errors_and_hooks:
        "up create:b=partly" "p is=provider password=one; a provider=$p password=two hook=fine; b dependsOn=$a password=three"
            => "failed [create a, create b] a-1 b-1",
        "up update:a=fails" "p is=provider password=one; a provider=$p password=four" => "failed [update a-1] a-1 b-1",
        "refresh" "" => "ok [] a-1 b-1";
    a_secret_from_another_stack_stays_secret:
        "up" "s is=reference; a password=$s" => "ok [create a] a-1",
        "up update:a=fails" "s is=reference; a password=$s size=2" => "failed [update a-1] a-1";
    an_ignored_secret_stays_secret:
        "up" "a password=one" => "ok [create a] a-1",
        "up" "a password=two size=2 ignoreChanges=password" => "ok [update a-1] a-1";
}
