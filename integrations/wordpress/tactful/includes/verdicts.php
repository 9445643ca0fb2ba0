<?php
/** This file sends a moderator's Approve, Spam and Trash to Tactful. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

const AT_ONCE = 100;

/** Returns whether the plugin itself is changing a status, which is then nobody's verdict. */
function is_quiet( ?bool $now = null ): bool {
	static $quiet = false;
	$quiet        = $now ?? $quiet;
	return $quiet;
}

/** Gives a comment the status 1, 0, spam or trash. */
function set_status_quietly( int $id, string $status ): void {
	if ( get_comment( $id )->comment_approved === $status ) {
		return;
	}
	is_quiet( true );
	try {
		if ( 'trash' === $status && EMPTY_TRASH_DAYS ) {
			wp_trash_comment( $id );
		} else {
			wp_set_comment_status( $id, $status );
			delete_comment_meta( $id, '_wp_trash_meta_status' );
			delete_comment_meta( $id, '_wp_trash_meta_time' ); // It would be deleted at that time.
		}
	} finally {
		is_quiet( false );
	}
}

/** Returns the oldest comments that have this meta data, whatever their status. */
function comments_with( string $key ): array {
	global $wpdb;
	$query = "SELECT comment_id FROM $wpdb->commentmeta WHERE meta_key = %s ORDER BY meta_id LIMIT %d";
	return array_filter( array_map( 'get_comment', $wpdb->get_col( $wpdb->prepare( $query, $key, AT_ONCE ) ) ) );
}

/** Notes a verdict, to be sent once the page is done. Another plugin's doing is none. */
function note_verdict( $new, $old, \WP_Comment $comment ): void {
	$by_a_person = current_user_can( 'moderate_comments' ) || defined( 'WP_CLI' );
	if ( is_quiet() || ! $by_a_person || ! is_checked( $comment->to_array() ) ) {
		return;
	}
	$id      = (int) $comment->comment_ID;
	$removed = array( 'spam', 'trash' );
	if ( 'unapproved' === $new && ! in_array( $old, $removed, true ) ) {
		// An edit that Tactful holds comes this way too, and may still wait for its decision.
		if ( ! did_action( 'edit_comment' ) ) {
			update_comment_meta( $id, OWN, '0' );
		}
		return;
	}
	$verdict = array( 'approved' => 'ok', 'spam' => 'toxic', 'trash' => 'toxic', 'unapproved' => 'undo' )[ $new ] ?? null;
	if ( $verdict ) {
		update_comment_meta( $id, UNSENT, $verdict );
		delete_comment_meta( $id, UNDECIDED );
		add_action( 'shutdown', __NAMESPACE__ . '\try_to_send_verdicts' );
	}
	if ( 'undo' === $verdict ) {
		update_comment_meta( $id, OWN, '0' );
	}
}

function send_verdict( \WP_Comment $comment ): void {
	$id      = (int) $comment->comment_ID;
	$verdict = get_comment_meta( $id, UNSENT, true );
	try {
		$decision_id = get_comment_meta( $id, DECISION, true ) ?: decide( $comment->to_array() )['decision_id'];
		if ( 'undo' === $verdict ) {
			call( '/verdicts/undo', compact( 'decision_id' ) );
		} else {
			$category = 'toxic' === $verdict && 'spam' === $comment->comment_approved ? 'spam' : null;
			call( '/verdicts', compact( 'decision_id', 'category' ) + array( 'label' => $verdict, 'applied' => true ) );
		}
	} catch ( Failure $failure ) {
		if ( ! $failure->is_final() ) {
			throw $failure;
		}
	}
	delete_comment_meta( $id, UNSENT, $verdict ); // A newer verdict stays.
}

function send_verdicts(): void {
	array_map( __NAMESPACE__ . '\send_verdict', comments_with( UNSENT ) );
}

function try_to_send_verdicts(): void {
	try {
		send_verdicts();
	} catch ( Failure ) {
		return; // They wait for the next catching up.
	}
}

/** Sends a waiting verdict while its text is still there. It must never land on the new text. */
function send_verdict_before_edit( \WP_Comment $comment ): void {
	if ( get_comment_meta( $comment->comment_ID, UNSENT, true ) ) {
		try {
			send_verdict( $comment );
		} catch ( Failure ) {
			delete_comment_meta( $comment->comment_ID, UNSENT );
		}
	}
}

add_action( 'transition_comment_status', __NAMESPACE__ . '\note_verdict', 10, 3 );
