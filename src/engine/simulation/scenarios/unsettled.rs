//! Pending creates, and refreshes that find most of the stack gone.

scenarios! {
    a_pending_create_is_not_repeated_and_the_rest_goes_on:
        "up create:a=dies" "a" => "failed [create a] a?",
        "preview" "a; b note=$a; c" => "ok [] a?",
        "review --strict" "" => "failed [create c] a? c-1",
        "review" "a; b note=$a; c size=2" => "failed [update c-1] a? c-1",
        "refresh --import-pending-creates=a-1" "" => "ok [] a-1 c-1",
        "up" "" => "ok [create b] a-1 b-1 c-1";
    a_pending_replacement_is_not_repeated_but_the_old_object_can_be_updated:
        "up" "a zone=1" => "ok [create a] a-1",
        "up create:a=dies" "a zone=2" => "failed [create a] a-1 a?",
        "up" "" => "failed [] a-1 a?",
        "up" "a zone=1 fixed=2" => "failed [] a-1 a?",
        "up" "a zone=1 size=2" => "ok [update a-1] a-1 a?";
    a_cascade_does_not_delete_what_it_could_not_create_again:
        "up" "a fixed=1; b zone=$a" => "ok [create a, create b] a-1 b-1",
        "up --replace=b create:b=dies" "" => "failed [create b] a-1 b-1 b?",
        "up" "a fixed=2; b zone=$a" => "failed [] a-1 b-1 b?";
    a_pending_create_is_found_by_an_alias_and_stops_an_import:
        "up create:a=dies" "a" => "failed [create a] a?",
        "up" "b was=a" => "failed [] a?",
        "up" "a import=outside size=0" => "failed [] a?",
        "up --exclude=a" "a; c" => "ok [create c] a? c-1";
    a_pending_create_is_found_after_its_parent_was_renamed:
        "up create:g-db=dies" "g is=component; g-db parent=$g" => "failed [create g-db] g-db?",
        "up" "h is=component was=g; h-db parent=$h" => "failed [] g-db?",
        "up" "" => "failed [] g-db?";
    a_refresh_that_finds_most_of_the_stack_gone_keeps_the_records:
        "up" "a; b; c; d" => "ok [create a, create b, create c, create d] a-1 b-1 c-1 d-1",
        "refresh gone=a-1 gone=b-1 gone=c-1" "" => "failed [] a-1 b-1 c-1 d-1",
        "refresh --run-program" "" => "failed [] a-1 b-1 c-1 d-1",
        "up --refresh --continue-on-error" "" => "failed [] a-1 b-1 c-1 d-1",
        "destroy --refresh" "" => "failed [] a-1 b-1 c-1 d-1",
        "refresh --run-program --expect-gone" "" => "ok [] d-1";
    a_refresh_expects_what_an_interrupted_run_was_deleting_to_be_gone:
        "up" "a; b; c" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "destroy --continue-on-error delete:a=dies delete:b=dies delete:c=dies" ""
            => "failed [delete a-1, delete b-1, delete c-1] a-1 a? b-1 b? c-1 c?",
        "refresh" "" => "ok []";
    a_refresh_that_stops_keeps_the_pending_creates_too:
        "up" "a; b; c" => "ok [create a, create b, create c] a-1 b-1 c-1",
        "up create:d=dies" "a; b; c; d" => "failed [create d] a-1 b-1 c-1 d?",
        "refresh --clear-pending-creates gone=a-1 gone=b-1 gone=c-1" "" => "failed [] a-1 b-1 c-1 d?";
    a_refresh_forgets_two_objects_or_half_of_them_unasked:
        "up" "a; b" => "ok [create a, create b] a-1 b-1",
        "refresh gone=a-1 gone=b-1" "" => "ok []",
        "up" "a; b; c; d; e; f"
            => "ok [create a, create b, create c, create d, create e, create f] a-2 b-2 c-1 d-1 e-1 f-1",
        "refresh gone=a-2 gone=b-2 gone=c-1" "" => "ok [] d-1 e-1 f-1";
}
