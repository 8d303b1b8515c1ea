//! What skips, holds and saved plans come to.

scenarios! {
    a_skipped_update_answers_with_the_old_outputs:
        "up" "a; b note=$a" => "ok [create a, create b] a-1 b-1",
        "review skip=a" "a size=2; b note=$a size=2" => "ok [update b-1] a-1 b-1";
    a_skip_holds_when_the_resource_is_renamed_after_the_review:
        "up" "a" => "ok [create a] a-1",
        "review skip=a held=run" "a size=2 -> b was=a size=2" => "ok [] a-1";
    a_skipped_delete_of_a_protected_resource_holds_when_its_parent_is_renamed:
        "up" "g is=component; a parent=$g protect" => "ok [create a] a-1",
        "review skip=a held=run" "g is=component -> g is=component module=v2 was=urn:pulumi:dev::sim::sim:index:Group::g"
            => "ok, held g [] a-1";
    a_skipped_create_takes_along_what_needs_it_and_holds_deletes:
        "up" "old" => "ok [create old] old-1",
        "review skip=a" "a; b note=$a; c" => "ok, held old [create c] c-1 old-1",
        "review skip=a --strict" "a; c" => "ok [] c-1 old-1";
    a_skipped_delete_keeps_what_it_depends_on:
        "up" "a; b note=$a; c" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "review skip=b" "d" => "ok [create d, delete c-1] a-1 b-1 d-1";
    content_stays_on_record_when_the_delete_of_its_container_is_skipped:
        "up" "r id=outside; box deletedWith=$r; a deletedWith=$box" => "ok [create a, create box] a-1 box-1 outside",
        "review skip=box" "n" => "ok [create n] a-1 box-1 n-1 outside";
    a_skipped_dependent_keeps_the_old_copy:
        "up" "a zone=1; b note=$a" => "ok [create a, create b] a-1 b-1",
        "review skip=b" "a zone=2; b note=$a" => "ok [create a] a-1* a-2 b-1";
    a_cascade_is_skipped_as_one:
        "up" "a fixed=1; b zone=$a" => "ok [create a, create b] a-1 b-1",
        "review skip=b" "a fixed=2; b zone=$a" => "ok [] a-1 b-1";
    a_cascade_does_not_take_an_untargeted_dependent:
        "up" "a fixed=1; b zone=$a" => "ok [create a, create b] a-1 b-1",
        "up --target=a" "a fixed=2; b zone=$a" => "failed [] a-1 b-1",
        "up --exclude=b" "" => "ok [] a-1 b-1";
    a_step_that_would_close_a_cycle_is_left_out:
        "up" "a; b note=$a" => "ok [create a, create b] a-1 b-1",
        "review skip=b" "b note=free; a note=$b" => "ok [] a-1 b-1";
    a_step_that_was_not_reviewed_is_held:
        "up" "a; b" => "ok [create a, create b] a-1 b-1",
        "review" "a size=2; b -> a size=3; b" => "ok, held a [] a-1 b-1",
        "review" "a size=2; b -> a size=2" => "ok, held b [update a-1] a-1 b-1",
        "review held=run" "a size=2; b -> a size=2 zone=1; b" => "ok, held a [create a, delete a-1] a-2 b-1";
    a_resource_inside_an_apply_is_held_when_it_appears:
        "review held=run" "a; b inside=$a" => "ok, held b [create a, create b] a-1 b-1";
    protection_is_lifted_only_as_approved:
        "up" "a protect; b" => "ok [create a, create b] a-1 b-1",
        "review skip=a" "a; b size=2" => "ok [update b-1] a-1 b-1",
        "review" "a protect; b size=2 -> a; b size=2" => "ok, held a [] a-1 b-1",
        "up" "b size=2" => "failed [] a-1 b-1",
        "review" "a; b size=2" => "ok [] a-1 b-1",
        "up" "b size=2" => "ok [delete a-1] b-1";
    a_skipped_delete_keeps_its_protection_in_a_destroy_that_runs_the_program:
        "up" "a protect; b" => "ok [create a, create b] a-1 b-1",
        "review destroy --run-program skip=a" "a; b" => "ok [delete b-1] a-1",
        "destroy" "" => "failed [] a-1";
    a_stack_output_that_was_not_reviewed_is_held:
        "up" "a" => "ok [create a] a-1",
        "review held=run" "a -> a password=one" => "ok, held a, held sim-dev [update a-1] a-1";
    yes_destroys_only_what_its_preview_showed:
        "up" "a; b" => "ok [create a, create b] a-1 b-1",
        "review --yes" "a; b -> a size=2; b; c" => "ok [create c, update a-1] a-1 b-1 c-1",
        "review --yes" "a size=3; b; c -> a zone=1; b; c" => "failed [] a-1 b-1 c-1",
        "review --yes" "a size=2; b; c -> a size=2; b" => "failed [] a-1 b-1 c-1",
        "review --yes" "a zone=1; b -> a zone=2; b" => "ok [create a, delete a-1, delete c-1] a-2 b-1";
    a_saved_plan_fails_before_the_provider_is_called:
        "up" "a" => "ok [create a] a-1",
        "review --strict" "a size=2 -> a size=3" => "failed [] a-1",
        "review --strict" "a; b -> a" => "failed [] a-1",
        "review --strict" "a autoname=1 zone=1" => "ok [create a, delete a-1] a-2";
}
