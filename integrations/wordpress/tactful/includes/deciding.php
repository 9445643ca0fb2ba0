<?php
/** This file has Tactful decide on new and edited comments. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

const MAX_BYTES = 65536;

/** Returns whether a comment is one for Tactful. Pingbacks and moderators' own comments are not. */
function is_checked( array $comment ): bool {
	$is_comment = in_array( $comment['comment_type'] ?? '', array( '', 'comment', 'review' ), true );
	return setting( 'url' ) && $is_comment && ! user_can( (int) ( $comment['user_id'] ?? 0 ), 'moderate_comments' );
}

/** Returns the name by which Tactful knows an author. Its import uses the same. */
function author_of( string $email, string $name = '' ): string {
	return mb_substr( trim( preg_replace( '/\p{Cc}/u', ' ', strtolower( $email ) ?: $name ) ?? '' ), 0, 256 );
}

function text_of( string $content ): string {
	$text = trim( str_replace( "\0", ' ', $content ) );
	return strlen( $text ) > MAX_BYTES ? mb_substr( $text, 0, MAX_BYTES / 4 ) : $text;
}

/** Returns what Tactful judges of a comment. WordPress stores a name and a website as HTML. */
function parts_of( array $comment ): array {
	$name    = wp_specialchars_decode( $comment['comment_author'] ?? '', ENT_QUOTES );
	$website = wp_specialchars_decode( $comment['comment_author_url'] ?? '', ENT_QUOTES );
	return array(
		'text'        => text_of( $comment['comment_content'] ),
		'author_name' => mb_substr( text_of( $name ), 0, 256 ),
		'author_url'  => preg_match( '~^https?://[^\s/\p{Cc}]\P{Cc}*\z~iu', $website ) ? $website : null,
	);
}

/** Returns a comment as /decide and /preview take it, but for its id and its address. */
function describe( array $comment ): array {
	$user   = get_userdata( (int) ( $comment['user_id'] ?? 0 ) );
	$parent = empty( $comment['comment_parent'] ) ? null : get_comment( $comment['comment_parent'] );
	$title  = get_post_field( 'post_title', $comment['comment_post_ID'], 'raw' );
	return parts_of( $comment ) + array(
		'author'       => author_of( $comment['comment_author_email'], $comment['comment_author'] ),
		'author_role'  => $user && user_can( $user, 'publish_posts' ) ? 'staff' : 'member',
		'author_since' => $user ? str_replace( ' ', 'T', $user->user_registered ) . 'Z' : null,
		'posted_at'    => empty( $comment['comment_date_gmt'] ) ? null : gmdate( 'c', max( 0, (int) strtotime( "$comment[comment_date_gmt] UTC" ) ) ),
		'parent_id'    => $parent ? id_in_tactful( (int) $parent->comment_ID ) : null,
		'parent_text'  => $parent ? text_of( $parent->comment_content ) : null,
		'thread'       => mb_substr( $title, 0, 1000 ),
	);
}

/** Sends a comment, notes the decision on it, and returns that. */
function decide( array $comment ): array {
	$id       = (int) $comment['comment_ID'];
	$place    = array(
		'id'  => id_in_tactful( $id ),
		'url' => get_permalink( (int) $comment['comment_post_ID'] ) . "#comment-$id",
	);
	$decision = call( '/decide', $place + describe( $comment ) );
	update_comment_meta( $id, DECISION, $decision['decision_id'] );
	delete_comment_meta( $id, UNDECIDED );
	$why = $decision['rule'] ?? str_replace( '_', ' ', $decision['category'] ?? 'against your rules' );
	update_comment_meta( $id, WHY, 'withhold' === $decision['action'] ? wp_slash( $why ) : '' );
	return $decision;
}

/** Returns the status of a comment that Tactful passes. WordPress's own settings may still hold it. */
function passed_status( int $id ): string {
	return setting( 'approves' ) || '0' !== get_comment_meta( $id, OWN, true ) ? '1' : '0';
}

/** Returns the status that a comment should get. `$passed` is the one for a comment that passes. */
function status_for( array $comment, string $passed ): string {
	try {
		$decision = decide( $comment );
	} catch ( Failure $failure ) {
		if ( $failure->is_final() ) {
			delete_comment_meta( $comment['comment_ID'], UNDECIDED );
			return '0';
		}
		delete_comment_meta( $comment['comment_ID'], DECISION );
		update_comment_meta( $comment['comment_ID'], UNDECIDED, 1 );
		$own = get_comment_meta( $comment['comment_ID'], OWN, true );
		return 'publish' === setting( 'when_down' ) && '0' !== $own ? $passed : '0';
	}
	if ( 'publish' === $decision['action'] ) {
		return $passed;
	}
	return 'spam' === $decision['category'] && ! $decision['review'] ? 'spam' : '0';
}

/** Carries WordPress's own status of a new comment from one hook to the next. */
function own_status( ?string $next = null ): ?string {
	static $kept = null;
	[ $last, $kept ] = array( $kept, $next );
	return $last;
}

/** Returns whether a new comment is Tactful's to decide, given the status that it has so far. */
function awaits_tactful( $approved, array $comment ): bool {
	return in_array( $approved, array( 0, 1, '0', '1' ), true ) && is_checked( $comment );
}

/** Holds a new comment until it is stored, since it has no id before that. */
function hold_until_stored( $approved, array $comment ) {
	if ( ! awaits_tactful( $approved, $comment ) ) {
		own_status();
		return $approved;
	}
	own_status( (string) $approved );
	return 0;
}

function decide_on_new( $id, \WP_Comment $comment ): void {
	$own = own_status();
	if ( null === $own || '0' !== $comment->comment_approved ) {
		return;
	}
	update_comment_meta( $id, OWN, $own );
	$status = status_for( $comment->to_array(), passed_status( $id ) );
	// WordPress is about to send a new comment's emails, so approving it must not send them too.
	$no_email = fn() => false;
	add_filter( 'notify_post_author', $no_email, PHP_INT_MAX );
	set_status_quietly( $id, $status );
	remove_filter( 'notify_post_author', $no_email, PHP_INT_MAX );
}

/** Decides on a new text, name or website. It can hold a published comment, but never publishes a held one. */
function decide_on_edit( $data, array $before ) {
	if ( is_wp_error( $data ) || ! is_checked( $before ) ) {
		return $data;
	}
	$id     = (int) $before['comment_ID'];
	$stored = get_comment( $id );
	if ( parts_of( $data ) === parts_of( $stored->to_array() ) ) {
		return $data;
	}
	send_verdict_before_edit( $stored );
	$published = '1' === $stored->comment_approved && '1' === (string) $data['comment_approved'];
	update_comment_meta( $id, OWN, $published ? '1' : '0' );
	$status = status_for( array_merge( $stored->to_array(), $data ), '1' );
	if ( $published && '1' !== $status ) {
		$data['comment_approved'] = '0';
	}
	return $data;
}

/** Decides on the comments that came while Tactful was down, unless a moderator has since. */
function decide_the_undecided(): void {
	foreach ( comments_with( UNDECIDED ) as $comment ) {
		$id     = (int) $comment->comment_ID;
		$status = status_for( $comment->to_array(), passed_status( $id ) );
		if ( get_comment_meta( $id, UNDECIDED, true ) ) {
			throw new Failure( 'It is still down.' );
		}
		if ( in_array( $comment->comment_approved, array( '0', '1' ), true ) ) {
			set_status_quietly( $id, $status );
		}
	}
}

add_filter( 'pre_comment_approved', __NAMESPACE__ . '\hold_until_stored', 999, 2 );
add_action( 'wp_insert_comment', __NAMESPACE__ . '\decide_on_new', 1, 2 );
add_filter( 'wp_update_comment_data', __NAMESPACE__ . '\decide_on_edit', 10, 2 );
