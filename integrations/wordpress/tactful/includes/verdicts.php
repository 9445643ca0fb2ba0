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

/** Returns whether a person is changing a comment. An author may, on their own posts. */
function is_verdict( \WP_Comment $comment ): bool {
	if ( is_quiet() || wp_doing_cron() || akismet_rechecks() || ! is_checked( $comment->to_array() ) ) {
		return false;
	}
	return defined( 'WP_CLI' ) || current_user_can( 'edit_comment', $comment->comment_ID );
}

/** Notes a verdict, to be sent once the page is done. */
function note_verdict( $new, $old, \WP_Comment $comment ): void {
	if ( 'delete' === $new || ! is_verdict( $comment ) ) {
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

/** Returns whether a post is being deleted, which takes its comments along unjudged. */
function is_post_deleted( $id, bool $from_now_on = false ): bool {
	static $deleted = array();
	$key            = get_current_blog_id() . ":$id";
	if ( $from_now_on ) {
		$deleted[ $key ] = true;
	}
	return isset( $deleted[ $key ] );
}

/** Keeps the verdict on a comment that is being deleted for good, as its meta data goes with it. */
function note_deletion( $id, \WP_Comment $comment ): void {
	$is_standing = in_array( $comment->comment_approved, array( '0', '1' ), true );
	$is_removal  = $is_standing && ! is_post_deleted( $comment->comment_post_ID ) && is_verdict( $comment );
	$verdict     = $is_removal ? 'toxic' : get_comment_meta( $id, UNSENT, true );
	if ( ! $verdict ) {
		return;
	}
	try {
		$kept = array( decision_on( $comment ) => array( $verdict, $comment->comment_approved ) );
	} catch ( Failure ) {
		return; // Tactful has never seen this comment, and its text is not kept.
	}
	update_option( 'tactful_deleted', $kept + get_option( 'tactful_deleted', array() ), false );
	add_action( 'shutdown', __NAMESPACE__ . '\try_to_send_verdicts' );
}

function decision_on( \WP_Comment $comment ): string {
	return get_comment_meta( $comment->comment_ID, DECISION, true ) ?: decide( $comment->to_array() )['decision_id'];
}

function post_verdict( string $decision_id, string $verdict, string $status ): void {
	if ( 'undo' === $verdict ) {
		call( '/verdicts/undo', compact( 'decision_id' ) );
		return;
	}
	$category = 'toxic' === $verdict && 'spam' === $status ? 'spam' : null;
	call( '/verdicts', compact( 'decision_id', 'category' ) + array( 'label' => $verdict, 'applied' => true ) );
}

function send_verdict( \WP_Comment $comment ): void {
	$verdict = get_comment_meta( $comment->comment_ID, UNSENT, true );
	unless_final( fn() => post_verdict( decision_on( $comment ), $verdict, $comment->comment_approved ) );
	delete_comment_meta( $comment->comment_ID, UNSENT, $verdict ); // A newer verdict stays.
}

function send_verdicts(): void {
	foreach ( array_slice( get_option( 'tactful_deleted', array() ), 0, AT_ONCE, true ) as $decision_id => $kept ) {
		unless_final( fn() => post_verdict( $decision_id, ...$kept ) );
		wp_cache_delete( 'tactful_deleted', 'options' ); // Another request may have added to it.
		update_option( 'tactful_deleted', array_diff_key( get_option( 'tactful_deleted', array() ), array( $decision_id => 0 ) ), false );
	}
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
add_action( 'delete_comment', __NAMESPACE__ . '\note_deletion', 10, 2 );
add_action( 'before_delete_post', fn( $id ) => is_post_deleted( $id, true ) );
add_action( 'delete_attachment', fn( $id ) => is_post_deleted( $id, true ) );
