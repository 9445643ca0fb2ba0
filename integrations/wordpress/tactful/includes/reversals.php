<?php
/** This file applies the verdicts that moderators give in Tactful's own console. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

function apply_reversals(): void {
	$page = call( '/reversals?after=' . (int) get_option( 'tactful_after' ) );
	if ( ! $page['reversals'] && get_option( 'tactful_after' ) > $page['last'] ) {
		update_option( 'tactful_after', 0 ); // The feed has begun again, as after a restore.
	}
	foreach ( $page['reversals'] as $reversal ) {
		apply_reversal( number_in( $reversal['id'] ), $reversal['decision_id'] );
		update_option( 'tactful_after', $reversal['number'] );
	}
}

/** Makes a comment's status what stands now, since a newer verdict may have overtaken the reversal. */
function apply_reversal( int $id, string $decision_id ): void {
	$comment = $id ? get_comment( $id ) : null;
	$is_ours = $comment && get_comment_meta( $id, DECISION, true ) === $decision_id;
	if ( ! $is_ours || 'post-trashed' === $comment->comment_approved || get_comment_meta( $id, UNSENT, true ) ) {
		return;
	}
	$stands = unless_final( fn() => call( '/decisions/' . rawurlencode( $decision_id ) . '/statement' ) );
	if ( ! $stands ) {
		return; // It has been erased.
	}
	if ( 'publish' === $stands['action'] ) {
		set_status_quietly( $id, $stands['automated'] && '0' === get_comment_meta( $id, OWN, true ) ? '0' : '1' );
	} elseif ( $stands['automated'] ) {
		update_comment_meta( $id, WHY, wp_slash( get_comment_meta( $id, WHY, true ) ?: 'against your rules' ) );
		set_status_quietly( $id, '0' );
	} elseif ( ! in_array( $comment->comment_approved, array( 'spam', 'trash' ), true ) ) {
		set_status_quietly( $id, 'spam' === $stands['category'] ? 'spam' : 'trash' );
	}
}
