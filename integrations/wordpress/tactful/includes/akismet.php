<?php
/** Akismet checks comments again: after its own outage, and when a moderator clicks Check for Spam. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

const RECHECKING = 'akismet_rechecking'; // Akismet's meta data on a comment, while it does so

/** Returns the comment that Akismet is checking again in this request, or 0. */
function akismet_rechecks( ?int $now = null ): int {
	static $id = 0;
	$id        = $now ?? $id;
	return $id;
}

function is_held_by_tactful( int $id ): bool {
	if ( get_comment_meta( $id, UNDECIDED, true ) ) {
		return 'hold' === setting( 'when_down' );
	}
	return (bool) get_comment_meta( $id, WHY, true );
}

/** Akismet approves what is no spam unless all comments need a moderator, so say that they do. */
function require_a_moderator( $value ) {
	return akismet_rechecks() && is_held_by_tactful( akismet_rechecks() ) ? '1' : $value;
}

add_action( 'added_comment_meta', fn( $_, $id, $key ) => RECHECKING === $key && akismet_rechecks( (int) $id ), 10, 3 );
add_action( 'deleted_comment_meta', fn( $_, $id, $key ) => RECHECKING === $key && akismet_rechecks( 0 ), 10, 3 );
add_filter( 'pre_option_comment_moderation', __NAMESPACE__ . '\require_a_moderator' );
